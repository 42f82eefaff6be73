// A stream's lanes in providers other than its own. Neither side keeps the other alive: whichever
// ends first takes the lane away. Thread-safe.
#pragma once

#include "memory/lane.hpp"

namespace gov {

class Provider;

class GuestLanes : Immovable {
public:
  GuestLanes() = default;

  // Opens it on first use. The caller keeps the provider alive.
  Lane &in(Provider &provider, const StreamInfo &stream);
  // Before the stream's handle is dropped.
  // False if one could not be fenced and `may_retry`; call it again then.
  bool close(bool may_retry) noexcept;
  // Before a provider's lanes are destroyed.
  static void forget(const Provider &provider) noexcept;

private:
  struct Visit {
    std::atomic<Provider *> provider{nullptr}; // null if vacant
    Lane *lane = nullptr;
    Visit *older = nullptr;
  };

  Visit *find(const Provider *provider) const;

  AppendOnlyList<Visit> visits_;
};

} // namespace gov
