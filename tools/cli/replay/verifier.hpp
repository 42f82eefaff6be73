// Checks that each block of a pass is its owner's alone, and keeps its contents.
//
// Addresses are compared on the host, which finds any overlap of live blocks. Stamps find what
// addresses cannot: a page that was lost or is mapped twice, or a block reused while another
// stream still had work on it. Both copies are queued on the allocating stream and compared only
// at the end, so the verifier adds no ordering of its own that could hide a missing fence.
#pragma once

#include "input/trace.hpp"
#include "replay/allocator.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace gov::cli {

struct Verdict {
  std::uint64_t checked_blocks = 0;
  std::uint64_t damaged_blocks = 0;
  std::string first_damage; // "FILE:LINE: what happened", or empty
};

class Verifier {
public:
  Verifier(const Trace &trace, ProviderAllocator &allocator);
  ~Verifier();
  Verifier(const Verifier &) = delete;
  Verifier &operator=(const Verifier &) = delete;

  void allocated(std::size_t step, const gov_buffer &buffer);
  void freeing(std::size_t step, const gov_buffer &buffer);

  // Waits for the streams. Every block must have been freed.
  Verdict verdict();

private:
  static constexpr std::size_t stamp_bytes = 8;
  using Stamps = std::array<std::array<std::uint8_t, stamp_bytes>, 2>; // the head, then the tail

  struct Record {
    std::size_t step = 0;
    Stamps written{};
    Stamps read{};
    const Record *overlaps = nullptr;
  };

  // Never resized, since queued copies point into it.
  std::vector<Record> records_;
  std::size_t used_ = 0;
  std::vector<Record *> by_slot_;
  std::map<gov_address, const Record *> live_; // disjoint: a block that overlaps is left out
  const Trace &trace_;
  ProviderAllocator &allocator_;

  const Record *find_overlap(const gov_buffer &buffer) const;
  std::string describe_damage(const Record &record) const;
};

} // namespace gov::cli
