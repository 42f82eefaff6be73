// This file puts a bundle into a socket message and reads it back. It has no shared state, and a
// message is only peeked at, so several threads or processes may read the same one.
#include "os/fd_bundle.hpp"

#include "base/bytes.hpp"
#include "base/error.hpp"

#include <sys/socket.h>

namespace gov {
namespace {

// Processes with different versions of gov read the label, so a change to it needs a new mark.
constexpr uint64_t first_mark = 0x3167'6572'766f'67; // "govreg1"

struct MarkedLabel {
  uint64_t mark = first_mark;
  BundleLabel label;
};

} // namespace

Descriptor FdBundle::wrap() const {
  const MarkedLabel body{.label = static_cast<const BundleLabel &>(*this)};
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "making a socket (see ulimit -n)");
  const Descriptor sender(ends[0]);
  Descriptor receiver(ends[1]);
  send_message(sender.get(), &body, sizeof body, pages);
  return receiver;
}

FdBundle FdBundle::unwrap(int descriptor) {
  MarkedLabel body;
  ReceivedMessage message = receive_message(descriptor, &body, sizeof body, Reading::peek);
  const BundleLabel &label = body.label;
  const bool labelled = message.size == sizeof body && body.mark == first_mark;
  if (labelled)
    message.require_descriptors();
  if (!labelled || label.page_bytes == 0 || label.page_bytes >= max_bytes / most_pages ||
      label.bytes > message.attached.size() * label.page_bytes)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "descriptor %d is not one from gov_region_export, or has been read", descriptor);
  return {label, std::move(message.attached)};
}

} // namespace gov
