// A trace log lists a provider's allocations and frees, as CSV in RMM's format with a column of
// tags. It is thread-safe. It never fails a call: rows that cannot be written are counted.
#pragma once

#include "device/device.hpp"

#include <gov/types.h>

namespace gov {

class TraceLog : Immovable {
public:
  enum class Action : uint8_t { allocate, free, failure };

  TraceLog() = default;
  ~TraceLog();

  // Starts a new file, or with an empty path stops. Nothing changes if this throws.
  void switch_to(const std::string &path);
  [[nodiscard]] bool is_on() const { return on_.load(std::memory_order_relaxed); }
  [[nodiscard]] uint64_t dropped() const { return dropped_; }
  std::string path();

  // Adds a row, with handle 0 for no stream. The caller holds no spin lock. It logs a free before
  // the memory can be reused, so that the rows can be replayed in order.
  void log(Action action, uint64_t address, uint64_t bytes, StreamHandle stream,
           gov_tag tag) noexcept {
    if (is_on())
      add_row(action, address, bytes, stream, tag);
  }
  void flush() noexcept;
  // The worker calls this, so that the last rows of a program that has gone quiet reach the file
  // before a signal can kill it.
  void flush_if_due() noexcept;

private:
  struct Open;

  void add_row(Action action, uint64_t address, uint64_t bytes, StreamHandle stream,
               gov_tag tag) noexcept;
  void write_rows() noexcept;
  void write_rows_if_due(uint64_t now) noexcept;

  std::atomic<bool> on_{false};
  std::atomic<uint64_t> dropped_{0};
  Mutex mutex_{Rank::trace_log};
  std::string path_;
  Descriptor file_;
  std::string rows_; // with room for one more than a full buffer
  uint64_t file_bytes_ = 0;
  uint64_t began_ns_ = 0;
  uint64_t written_ns_ = 0;
};

} // namespace gov
