// A local socket lets other processes of the same user ask this one a question. Its name is random
// and abstract, so it needs no file and ends with the process. A connection carries one question
// and one answer. Both ends check the other's user, since anybody can reach or take such a name.
//
// Any thread may call these functions.
#pragma once

#include "os/file.hpp"

#include <array>
#include <cstdint>
#include <optional>

namespace gov {

using SocketName = std::array<uint8_t, 16>;

// Starts a thread that calls `answer` for each connection that has a question to read, until the
// process ends. It succeeds at most once in a process. A forked child does not keep the socket.
SocketName serve_local_socket(void (*answer)(int connection));

// Sends a question, and returns the connection once there is an answer to read or the other end has
// closed. Returns nothing if nobody has that name. Throws TIMEOUT if `timeout_ns` passes first.
std::optional<Descriptor> ask_local_socket(const SocketName &name, const void *question,
                                           size_t size, uint64_t timeout_ns);

} // namespace gov
