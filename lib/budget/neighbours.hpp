// A budget's neighbours are the other members of its group, which are usually other processes. They
// share a limit or a device with it. This is what budgets and claims need of them, and group/
// implements it.
//
// Neighbours is thread-safe, and may be called under the lock of a budget's tree. An Appeal belongs
// to one claim, which holds no lock.
#pragma once

#include "base/scope.hpp"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace gov {

// What a member is asked to give up.
enum class Sacrifice : uint8_t { idle_pages, reclaimable };

// One claim's requests to its neighbours.
class Appeal : Immovable {
public:
  enum class Step : uint8_t { gave, asked, waiting, exhausted };

  virtual ~Appeal() = default;
  // Collects answers, and asks another member if it is time to. It never waits. `timeout_ns` is the
  // claim's whole time-out. It says `gave` a bounded number of times between two restarts.
  virtual Step advance(Sacrifice sacrifice, uint64_t missing, uint64_t timeout_ns) = 0;
  // Lets every member be asked again, if all have been.
  virtual void restart() = 0;
};

// Who holds what in a group.
struct Holdings {
  struct Holder {
    std::string name;
    uint64_t pid = 0;
    uint64_t bytes = 0;
    uint64_t floor = 0;
    bool is_self = false;
  };

  // The largest holders, for a message.
  [[nodiscard]] std::string in_words() const;

  std::string group;
  uint64_t limit = 0;
  uint64_t bytes = 0;          // each member counts as its floor at least
  std::vector<Holder> holders; // the largest first
};

class Neighbours : Immovable {
public:
  // What the group leaves to one member. The default is no constraint.
  struct Allotment {
    uint64_t most = UINT64_MAX; // that it may use now
    uint64_t keep = UINT64_MAX; // beyond this it is overdrawn
    uint64_t ceiling = 0;       // that it could ever use, or 0
  };

  virtual ~Neighbours() = default;

  // Reads the group's state. If that throws, the allotment has no room until a later look succeeds.
  virtual void look() = 0;
  // Raises what this member uses to `used`, if the group has room.
  [[nodiscard]] virtual bool try_hold(uint64_t used) noexcept = 0;
  // Publishes `used` whatever the limit, and returns the allotment as of the latest look.
  virtual Allotment settle(uint64_t used) noexcept = 0;

  virtual std::unique_ptr<Appeal> begin_appeal() = 0;

  // These two are as of the latest look.
  // Whether this member should not grow for now, because another's claim has precedence.
  [[nodiscard]] virtual bool should_hold_back() = 0;
  virtual Holdings holdings() = 0;
};

} // namespace gov
