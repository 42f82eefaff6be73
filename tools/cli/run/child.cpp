#include "run/child.hpp"

#include "errors.hpp"
#include "run/witness.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace gov::cli {
namespace {

// What gov run changes for itself, and the command gets as it was.
struct Inherited {
  sigset_t blocked;
  sighandler_t on_child;
};

// Waits for a byte from the socket, and then starts the command or sends back why it cannot.
[[noreturn]] void become(std::span<char *> command, const Inherited &inherited, int socket) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (char go = 0; read(socket, &go, 1) != 1)
    _exit(exit_fault);
  (void)std::signal(SIGCHLD, inherited.on_child);
  sigprocmask(SIG_SETMASK, &inherited.blocked, nullptr);
  execvp(command.front(), command.data());
  const int cause = errno;
  send(socket, &cause, sizeof cause, MSG_NOSIGNAL);
  _exit(exit_cannot_run);
}

// Lets a blocked signal do to this process what it would have done.
void undergo(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  (void)std::raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  pthread_sigmask(SIG_BLOCK, &one, nullptr);
}

void pass_on(const siginfo_t &info, pid_t child, const Witness &witness) {
  const int signal = info.si_signo;
  const bool child_has_it = witness.received(signal) && getpgid(child) == getpgrp();
  if (!child_has_it && info.si_pid != child)
    kill(child, signal);
  // A shell learns that its job has stopped only if gov run stops too.
  if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
    undergo(signal);
}

} // namespace

Ending run_child(const RunArguments &arguments) {
  sigset_t all;
  sigfillset(&all);
  Inherited inherited{};
  pthread_sigmask(SIG_SETMASK, &all, &inherited.blocked);
  inherited.on_child = std::signal(SIGCHLD, SIG_DFL); // if it is ignored, there is no exit status

  auto [ours, theirs] = socket_pair();
  const pid_t child = fork_or_throw();
  if (child == 0) {
    close(ours.release());
    become(arguments.command, inherited, theirs.get());
  }
  close(theirs.release());
  // The witness comes after the child, so it has no signal that the child lacks. The command starts
  // after the witness, so it never handles a signal twice.
  const Witness witness(arguments.ours);
  send(ours.get(), "", 1, MSG_NOSIGNAL);

  Ending ending;
  recv(ours.get(), &ending.start_error, sizeof ending.start_error, 0); // nothing, after an exec
  while (waitpid(child, &ending.status, WNOHANG) == 0)
    if (siginfo_t info; sigwaitinfo(&all, &info) > 0 && info.si_signo != SIGCHLD)
      pass_on(info, child, witness);
  return ending;
}

int end_as(int status) {
  if (!WIFSIGNALED(status))
    return WEXITSTATUS(status);
  const int signal = WTERMSIG(status);
  prctl(PR_SET_DUMPABLE, 0); // a core of gov run would replace the command's
  (void)std::signal(signal, SIG_DFL);
  undergo(signal);
  return 128 + signal; // a container's first process cannot kill itself
}

} // namespace gov::cli
