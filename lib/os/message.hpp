// A message is some bytes and some file descriptors, which cross a Unix socket in one piece.
// Neither function blocks or raises a signal, and any thread may call them.
#pragma once

#include "os/file.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace gov {

// What Linux lets one message carry.
inline constexpr size_t most_message_descriptors = 253;

void send_message(int socket, const void *body, size_t size, std::span<const Descriptor> attached);

struct ReceivedMessage {
  size_t size = 0; // 0 if there was none
  std::vector<Descriptor> attached;
  bool is_cut_short = false; // this process could not open all of the descriptors

  void require_descriptors() const;
};

enum class Reading : uint8_t { take, peek };
ReceivedMessage receive_message(int socket, void *body, size_t size, Reading reading);

} // namespace gov
