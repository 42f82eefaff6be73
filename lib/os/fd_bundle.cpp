// This file puts a bundle into a socket message and reads it back. It has no shared state, and a
// message is only peeked at, so several threads or processes may read the same one.
#include "os/fd_bundle.hpp"

#include "base/bytes.hpp"
#include "base/error.hpp"

#include <sys/socket.h>

#include <cstring>

namespace gov {
namespace {

// Processes with different versions of gov read the label, so a change to it needs a new mark.
constexpr uint64_t first_mark = 0x3167'6572'766f'67; // "govreg1"

struct Message : Immovable {
  explicit Message(size_t descriptors) {
    header.msg_iov = body;
    header.msg_iovlen = std::size(body);
    header.msg_control = control;
    header.msg_controllen = descriptors == 0 ? 0 : CMSG_SPACE(descriptors * sizeof(int));
  }

  uint64_t mark = first_mark;
  BundleLabel label;
  iovec body[2] = {{&mark, sizeof mark}, {&label, sizeof label}};
  alignas(cmsghdr) char control[CMSG_SPACE(FdBundle::most_pages * sizeof(int))] = {};
  msghdr header{};
};

} // namespace

Descriptor FdBundle::wrap() const {
  Message message(pages.size());
  message.label = static_cast<const BundleLabel &>(*this);
  if (cmsghdr *rights = CMSG_FIRSTHDR(&message.header)) {
    rights->cmsg_len = CMSG_LEN(pages.size() * sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    for (size_t index = 0; index < pages.size(); ++index) {
      const int page = pages[index].get();
      std::memcpy(CMSG_DATA(rights) + index * sizeof page, &page, sizeof page);
    }
  }
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "making a socket (see ulimit -n)");
  const Descriptor sender(ends[0]);
  Descriptor receiver(ends[1]);
  if (sendmsg(sender.get(), &message.header, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "passing the pages' descriptors (see ulimit -n)");
  return receiver;
}

FdBundle FdBundle::unwrap(int descriptor) {
  std::vector<Descriptor> opened;
  opened.reserve(most_pages);
  Message message(most_pages);
  const ssize_t got =
      recvmsg(descriptor, &message.header, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  const cmsghdr *rights = got < 0 ? nullptr : CMSG_FIRSTHDR(&message.header);
  if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int page = -1;
      std::memcpy(&page, CMSG_DATA(rights) + at, sizeof page);
      opened.emplace_back(page);
    }
  }
  const BundleLabel &label = message.label;
  const bool labelled = got == sizeof first_mark + sizeof label && message.mark == first_mark;
  if (labelled && (message.header.msg_flags & MSG_CTRUNC))
    fail(GOV_ERROR_OUT_OF_HOST_MEMORY,
         "the process cannot open the pages' descriptors; see ulimit -n");
  if (!labelled || label.page_bytes == 0 || label.page_bytes >= max_bytes / most_pages ||
      label.bytes > opened.size() * label.page_bytes)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "descriptor %d is not one from gov_region_export, or has been read", descriptor);
  return {label, std::move(opened)};
}

} // namespace gov
