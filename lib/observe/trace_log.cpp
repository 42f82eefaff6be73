// This file formats the rows of a trace log and writes them out, under the log's mutex.
#include "observe/trace_log.hpp"

#include "observe/tags.hpp"
#include "order/timeline.hpp"
#include "os/clock.hpp"
#include "os/process.hpp"
#include "policy/reports.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cstring>
#include <set>

namespace gov {
namespace {

constexpr std::string_view heading = "Thread,Time,Action,Pointer,Size,Stream,Tag\n";
constexpr size_t longest_row = KiB;
constexpr uint64_t second_ns = 1'000'000'000;

// Appends a tag as a CSV cell. Control characters become spaces, so that the row stays one line. A
// name that a spreadsheet would take for a formula gets an apostrophe in front.
void append_tag(std::string &row, gov_tag tag) {
  const char *name = tag_name(tag);
  if (!name) {
    if (tag != 0)
      row += std::to_string(tag);
    return;
  }
  row += '"';
  if (const char first = name[std::strspn(name, " \t\r\n")]; first && std::strchr("=+-@", first))
    row += '\'';
  for (const char letter : std::string_view(name))
    row.append(letter == '"' ? 2 : 1, static_cast<unsigned char>(letter) < 0x20 ? ' ' : letter);
  row += '"';
}

Descriptor open_afresh(const std::string &path) {
  // A pipe with no reader must not hang the call.
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666));
  if (!file)
    fail_system(GOV_ERROR_INVALID_ARGUMENT, ("opening " + path).c_str());
  fcntl(file.get(), F_SETFL, O_APPEND);
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail(GOV_ERROR_BUSY, "another provider is writing %.300s; put %%p or %%d in the path",
         path.c_str());
  if (ftruncate(file.get(), 0) != 0 && errno != EINVAL)
    fail_system(GOV_ERROR_INVALID_ARGUMENT, ("emptying " + path).c_str());
  return file;
}

} // namespace

// The logs to flush at exit, since a process-wide provider is never destroyed.
struct TraceLog::Open {
  Open() {
    if (std::atexit(flush_all) != 0)
      fail(GOV_ERROR_OUT_OF_HOST_MEMORY, "no host memory for an exit handler");
  }

  static void flush_all() {
    auto &open = immortal<Open>();
    if (getpid() != open.process)
      return;
    const std::scoped_lock lock(open.mutex);
    for (TraceLog *log : open.logs)
      log->flush();
  }

  const pid_t process = getpid();
  Mutex mutex{Rank::trace_logs};
  std::set<TraceLog *> logs;
};

TraceLog::~TraceLog() {
  if (rows_.capacity() < policy::trace_buffer_bytes)
    return;
  flush();
  auto &open = immortal<Open>();
  const std::scoped_lock lock(open.mutex);
  open.logs.erase(this);
}

void TraceLog::switch_to(const std::string &path) {
  auto &open = immortal<Open>();
  const std::scoped_lock all_logs(open.mutex);
  const std::scoped_lock lock(mutex_);
  if (path == path_)
    return;
  rows_.reserve(policy::trace_buffer_bytes + longest_row);
  open.logs.insert(this);
  std::string name = path;
  Descriptor file = path.empty() ? Descriptor() : open_afresh(path);
  write_rows();
  path_.swap(name);
  file_ = std::move(file);
  file_bytes_ = 0;
  began_ns_ = written_ns_ = now_ns();
  on_ = !path.empty();
  write_rows();
}

std::string TraceLog::path() {
  const std::scoped_lock lock(mutex_);
  return path_;
}

void TraceLog::write_rows() noexcept {
  // Returns how many bytes of whole lines were written. Part of a line is cut off the file again,
  // and if that fails the file is closed.
  const auto write_lines = [&](std::string_view lines) {
    const size_t written = write_quietly(file_.get(), lines);
    const size_t whole = lines.substr(0, written).rfind('\n') + 1;
    file_bytes_ += whole;
    if (whole != written && ftruncate(file_.get(), static_cast<off_t>(file_bytes_)) != 0)
      file_ = Descriptor();
    return whole;
  };
  const size_t kept =
      file_ && (file_bytes_ != 0 || write_lines(heading) != 0) ? write_lines(rows_) : 0;
  dropped_ += static_cast<uint64_t>(std::ranges::count(std::string_view(rows_).substr(kept), '\n'));
  rows_.clear();
}

void TraceLog::flush() noexcept {
  if (!is_on())
    return;
  const std::scoped_lock lock(mutex_);
  write_rows();
}

void TraceLog::write_rows_if_due(uint64_t now) noexcept {
  if (now - written_ns_ < policy::trace_interval_ns)
    return;
  written_ns_ = now;
  write_rows();
}

void TraceLog::flush_if_due() noexcept {
  if (!is_on())
    return;
  const std::scoped_lock lock(mutex_);
  write_rows_if_due(now_ns());
}

void TraceLog::add_row(Action action, uint64_t address, uint64_t bytes, StreamHandle stream,
                       gov_tag tag) noexcept {
  constexpr const char *actions[] = {"allocate", "free", "allocate failure"};
  const std::scoped_lock lock(mutex_);
  if (!is_on())
    return;
  const uint64_t now = now_ns();
  const uint64_t seconds = (now - began_ns_) / second_ns;
  char cells[160];
  (void)std::snprintf(cells, sizeof cells,
                      "%" PRIu64 ",%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64 ".%06" PRIu64
                      ",%s,0x%" PRIx64 ",%" PRIu64 ",0x%" PRIx64 ",",
                      StreamInfo::this_thread(), seconds / 3600, seconds / 60 % 60, seconds % 60,
                      (now - began_ns_) % second_ns / 1000, actions[static_cast<size_t>(action)],
                      address, bytes, static_cast<uint64_t>(stream));
  rows_ += cells;
  append_tag(rows_, tag);
  rows_ += '\n';
  if (rows_.size() >= policy::trace_buffer_bytes || action == Action::failure)
    write_rows();
  else
    write_rows_if_due(now);
}

} // namespace gov
