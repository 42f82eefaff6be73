#include "run/witness.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

namespace gov::cli {
namespace {

// pkill and killall find processes by these. If they found the witness along with gov run, their
// signal would look like the group's, and the command would never get it.
void drop_name(std::span<char *> arguments) {
  prctl(PR_SET_NAME, "signal-witness");
  for (char *argument : arguments)
    std::memset(argument, ' ', std::strlen(argument));
}

[[noreturn]] void answer_until_closed(int socket) {
  for (int signal = 0; read(socket, &signal, sizeof signal) == sizeof signal;) {
    const char was_pending = take_pending(signal) ? 1 : 0;
    send(socket, &was_pending, 1, 0);
  }
  _exit(0);
}

} // namespace

std::pair<Descriptor, Descriptor> socket_pair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

pid_t fork_or_throw() {
  const pid_t process = fork();
  if (process < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  return process;
}

bool take_pending(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  const timespec at_once{};
  return sigtimedwait(&one, nullptr, &at_once) == signal;
}

Witness::Witness(std::span<char *> arguments) {
  auto [ours, theirs] = socket_pair();
  process_ = fork_or_throw();
  if (process_ == 0) {
    close(ours.release());
    drop_name(arguments);
    answer_until_closed(theirs.get());
  }
  socket_ = std::move(ours);
}

Witness::~Witness() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

bool Witness::received(int signal) const {
  char was_pending = 0;
  return send(socket_.get(), &signal, sizeof signal, MSG_NOSIGNAL) == sizeof signal &&
         read(socket_.get(), &was_pending, 1) == 1 && was_pending != 0;
}

} // namespace gov::cli
