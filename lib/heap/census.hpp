// Validators share a census to show that no block is lost, and that none is in two places. Every
// lock of the provider is held while it is taken.
#pragma once

#include "heap/block.hpp"

namespace gov {

struct Census {
  void validate() {
    std::ranges::sort(existing);
    std::ranges::sort(placed);
    GOV_REQUIRE(existing == placed);
  }

  std::vector<const Block *> existing; // every block that has addresses
  std::vector<const Block *>
      placed; // every block that is live, free, a hole, queued or in a splice
};

} // namespace gov
