// A signal that is sent to a whole process group, as Ctrl-C is, reaches gov run and its command
// alike, and must not be passed on. Nothing in a signal says how it was sent. So a third process,
// the witness, waits in the group: a signal that it has received too was the group's.
#pragma once

#include "os/file.hpp"

#include <sys/types.h>

#include <span>
#include <utility>

namespace gov::cli {

// Two connected sockets, which an exec closes.
std::pair<Descriptor, Descriptor> socket_pair();

// Throws if there is no new process.
pid_t fork_or_throw();

// Takes a blocked signal if it is pending, and returns whether it was.
bool take_pending(int signal);

class Witness {
public:
  // The caller has blocked every signal. `arguments` is the part of argv that names gov run.
  explicit Witness(std::span<char *> arguments);
  Witness(const Witness &) = delete;
  Witness &operator=(const Witness &) = delete;
  ~Witness();

  // Whether it has received the signal since it was last asked. Linux signals a group's newest
  // process first, so the witness has a group's signal by the time that the caller has it.
  [[nodiscard]] bool received(int signal) const;

private:
  Descriptor socket_;
  pid_t process_ = 0;
};

} // namespace gov::cli
