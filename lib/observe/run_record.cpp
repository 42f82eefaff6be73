// This file appends to the record of a run. It never creates the file, because a process may
// outlive its run.
#include "observe/run_record.hpp"

#include "os/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace gov::run_record {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view empty_entry = "\0"sv;

const char *record_path() { return secure_getenv("GOV_RUN"); }

Descriptor open_record() {
  return Descriptor(is_kept() ? open(record_path(), O_RDWR | O_APPEND | O_CLOEXEC) : -1);
}

std::string lock_and_read(const Descriptor &record) {
  while (flock(record.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  std::string entries;
  char part[4096];
  for (ssize_t count = 0; (count = read(record.get(), part, sizeof part)) > 0;)
    entries.append(part, static_cast<size_t>(count));
  return entries;
}

// A pipe or a device has no contents to overwrite, and no place beside it.
bool is_pipe_or_device(const std::string &path) {
  struct stat status{};
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
         (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode));
}

// One process can have several traces, one for each device. `turn` counts them from 1.
std::string path_beside(std::string path, int turn) {
  const size_t dot = path.rfind('.');
  const bool has_extension = dot != path.npos && dot > path.rfind('/') + 1;
  const std::string suffix = turn == 1 ? "" : '-' + std::to_string(turn);
  return path.insert(has_extension ? dot : path.size(), '.' + std::to_string(getpid()) + suffix);
}

} // namespace

bool is_kept() {
  const char *path = record_path();
  return path && *path;
}

void note_use() noexcept {
  static std::atomic<bool> is_noted{false};
  if (is_noted)
    return;
  if (const Descriptor record = open_record())
    is_noted = write_quietly(record.get(), empty_entry) == 1;
}

std::string take_trace_path(const std::string &path) {
  if (is_pipe_or_device(path))
    return path;
  const Descriptor record = open_record();
  if (!record) // the run has ended, so the path may well be taken
    return path_beside(path, 1);
  const std::string entries = '\0' + lock_and_read(record);
  std::string taken = path;
  for (int turn = 1; entries.find('\0' + taken + '\0') != entries.npos; ++turn)
    taken = path_beside(path, turn);
  write_quietly(record.get(), taken + '\0');
  flock(record.get(), LOCK_UN); // a child that was forked meanwhile has the file open too
  return taken;
}

} // namespace gov::run_record
