// This file writes and replaces files. It has no shared state: signals are blocked only on the
// calling thread, and each thread's draft has a name of its own.
#include "os/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

namespace gov {

Descriptor::~Descriptor() {
  if (descriptor_ >= 0)
    close(descriptor_);
}

size_t write_quietly(int descriptor, std::string_view bytes) noexcept {
  sigset_t signals;
  sigset_t before;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  size_t written = 0;
  while (written < bytes.size()) {
    const ssize_t step = write(descriptor, bytes.data() + written, bytes.size() - written);
    if (step > 0) {
      written += static_cast<size_t>(step);
    } else if (step == 0 || errno != EINTR) {
      // The failed write left its signal pending, so it is taken before the mask is restored.
      const timespec at_once{};
      if (errno == EPIPE || errno == EFBIG)
        sigtimedwait(&signals, nullptr, &at_once);
      break;
    }
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return written;
}

bool is_same_file(const std::string &a, const std::string &b) {
  const auto are_one = [](const std::string &left, const std::string &right, mode_t kind) {
    struct stat first{};
    struct stat second{};
    return stat(left.c_str(), &first) == 0 && stat(right.c_str(), &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino &&
           (first.st_mode & S_IFMT) == kind;
  };
  const size_t a_name = a.rfind('/') + 1;
  const size_t b_name = b.rfind('/') + 1;
  return a == b || are_one(a, b, S_IFREG) ||
         (a.substr(a_name) == b.substr(b_name) &&
          are_one(a.substr(0, a_name), b.substr(0, b_name), S_IFDIR));
}

bool replace_file(const std::string &path, std::string_view contents) {
  const auto write_to = [&](const std::string &name, int flags) {
    Descriptor file(open(name.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666));
    return file && write_quietly(file.get(), contents) == contents.size() &&
           close(file.release()) == 0;
  };
  struct stat status{};
  const bool exists = lstat(path.c_str(), &status) == 0;
  // A link or a device, such as /dev/stderr, must stay what it is.
  if (exists && !S_ISREG(status.st_mode)) {
    const bool file = stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode);
    return write_to(path,
                    !file || path.starts_with("/dev/") ? O_APPEND | O_NONBLOCK : O_CREAT | O_TRUNC);
  }
  // The file's name is cut short if need be, so that the draft's is within the limit of 255 bytes.
  const std::string draft =
      path.substr(0, path.rfind('/') + 200) + '.' + std::to_string(gettid()) + ".partial";
  const bool written = write_to(draft, O_CREAT | O_EXCL);
  if (written && exists)
    chmod(draft.c_str(), status.st_mode); // some file systems have no modes, which is no failure
  if (written && std::rename(draft.c_str(), path.c_str()) == 0)
    return true;
  const int cause = errno;
  unlink(draft.c_str());
  errno = cause;
  return false;
}

} // namespace gov
