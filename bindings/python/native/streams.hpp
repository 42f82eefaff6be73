// Turns a framework's raw handles into gov's streams. A handle is lasting if it is never destroyed,
// and otherwise mortal: it may be dead, or another stream's, by the time that a free names it.
#pragma once

#include "errors.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

namespace gov_python {

// One device's lasting handles. Each is imported at its first use; after that, find takes no lock.
class LastingStreams {
public:
  void add(gov_native_stream handle);
  // Null for a mortal handle.
  gov_stream *find(gov_provider *provider, gov_native_stream handle);

private:
  struct Slot {
    std::atomic<gov_native_stream> handle{0};
    std::atomic<gov_stream *> stream{nullptr};
  };
  static constexpr unsigned slot_bits = 10;

  // The handle's slot, or the empty one where it would go.
  Slot &slot_of(gov_native_stream handle);

  std::mutex mutex_;
  size_t count_ = 0;
  Slot legacy_;
  std::array<Slot, size_t{1} << slot_bits> slots_;
};

// The driver's number for a stream, which unlike its handle is never given out again.
using StreamId = unsigned long long;
// Asking a capturing stream for its id would break the capture.
constexpr StreamId unknown_stream = ~StreamId{0};

// A mortal stream, for the length of a call that shows it to be alive.
class Visit {
public:
  Visit(gov_provider *provider, gov_native_stream handle);

  [[nodiscard]] gov_stream *stream() const { return stream_.get(); }
  [[nodiscard]] StreamId id() const { return id_; }

private:
  std::unique_ptr<gov_stream, decltype(&gov_stream_release)> stream_;
  StreamId id_;
};

} // namespace gov_python
