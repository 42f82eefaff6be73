// This file packs descriptors into a socket's control data, and unpacks them. It has no state.
#include "os/message.hpp"

#include "base/error.hpp"

#include <sys/socket.h>

#include <cstring>

namespace gov {
namespace {

struct Envelope : Immovable {
  Envelope(void *bytes, size_t size, size_t descriptors) : body{bytes, size} {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = descriptors == 0 ? 0 : CMSG_SPACE(descriptors * sizeof(int));
  }

  iovec body;
  alignas(cmsghdr) char control[CMSG_SPACE(most_message_descriptors * sizeof(int))] = {};
  msghdr header{};
};

} // namespace

void send_message(int socket, const void *body, size_t size, std::span<const Descriptor> attached) {
  Envelope envelope(const_cast<void *>(body), size, attached.size());
  if (cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header)) {
    rights->cmsg_len = CMSG_LEN(attached.size() * sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    for (size_t index = 0; index < attached.size(); ++index) {
      const int descriptor = attached[index].get();
      std::memcpy(CMSG_DATA(rights) + index * sizeof descriptor, &descriptor, sizeof descriptor);
    }
  }
  if (sendmsg(socket, &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "passing the pages' descriptors (see ulimit -n)");
}

void ReceivedMessage::require_descriptors() const {
  if (is_cut_short)
    fail(GOV_ERROR_OUT_OF_HOST_MEMORY,
         "the process cannot open the pages' descriptors; see ulimit -n");
}

ReceivedMessage receive_message(int socket, void *body, size_t size, Reading reading) {
  ReceivedMessage message;
  message.attached.reserve(most_message_descriptors);
  Envelope envelope(body, size, most_message_descriptors);
  const int flags = MSG_DONTWAIT | MSG_CMSG_CLOEXEC | (reading == Reading::peek ? MSG_PEEK : 0);
  const ssize_t got = recvmsg(socket, &envelope.header, flags);
  if (got < 0)
    return message;
  message.size = static_cast<size_t>(got);
  message.is_cut_short = (envelope.header.msg_flags & MSG_CTRUNC) != 0;
  const cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(rights) + at, sizeof descriptor);
      message.attached.emplace_back(descriptor);
    }
  }
  return message;
}

} // namespace gov
