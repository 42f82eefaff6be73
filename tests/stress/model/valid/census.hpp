// What the validators share. They read private members, so they need -fno-access-control, and they
// can call only what is inline, since the library exports nothing else.
#pragma once

#include "provider/region.hpp"

#define REQUIRE_TEXT(line) #line
#define REQUIRE_AT(line) __FILE__ ":" REQUIRE_TEXT(line)
#define REQUIRE(condition)                                                                         \
  ((condition) ? void() : throw gov::valid::Fault{REQUIRE_AT(__LINE__) ": " #condition})

namespace gov::valid {

struct Fault {
  const char *text;
};

// Each block of a span map is in exactly one place: live, an index, a stash, a queue or the like.
class Census {
public:
  void add_tile(const Block &block) { tiles_.push_back(&block); }
  void add_placed(const Block &block) { placed_.push_back(&block); }
  [[nodiscard]] const std::vector<const Block *> &tiles() const { return tiles_; }

  void check() {
    std::sort(tiles_.data(), tiles_.data() + tiles_.size());
    std::sort(placed_.data(), placed_.data() + placed_.size());
    const bool each_block_is_in_one_place = tiles_ == placed_;
    REQUIRE(each_block_is_in_one_place);
  }

private:
  std::vector<const Block *> tiles_;
  std::vector<const Block *> placed_;
};

// The idle lane too.
template <class Visit>
void each_lane(Provider &provider, Visit visit) {
  for (Lane &lane : provider.lanes_)
    visit(lane);
  visit(provider.lanes_.idle());
}

} // namespace gov::valid
