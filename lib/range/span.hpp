// A range of offsets, as placement sees it.
#pragma once

#include "base/bytes.hpp"
#include "os/lock.hpp"

namespace gov {

// Every span starts and ends on a multiple of this.
inline constexpr uint64_t placement_step = 256;

struct Span {
  Peekable<uint64_t> start;
  Peekable<uint64_t> size;
  Peekable<Span *> below; // neighbours by address; see SpanMap
  Peekable<Span *> above;
  Span *link = nullptr; // the next in its bin, or in whatever list holds it
  Span *back = nullptr; // the one before in its bin

  [[nodiscard]] uint64_t end() const { return start + size; }
  [[nodiscard]] Range range() const { return {start, end()}; }
};

} // namespace gov
