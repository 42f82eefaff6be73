#include "provider/guest_lanes.hpp"

#include "provider/provider.hpp"

#include <set>

namespace gov {
namespace {

// The mutex is held to open, close or forget a lane.
struct Guests {
  std::mutex mutex;
  std::set<GuestLanes *> all;
};

} // namespace

GuestLanes::Visit *GuestLanes::find(const Provider *provider) const {
  for (Visit &visit : visits_)
    if (visit.provider == provider)
      return &visit;
  return nullptr;
}

Lane &GuestLanes::in(Provider &provider, const StreamInfo &stream) {
  if (const Visit *visit = find(&provider))
    return *visit->lane;
  auto &guests = immortal<Guests>();
  const std::scoped_lock lock(guests.mutex);
  if (const Visit *visit = find(&provider))
    return *visit->lane;
  Visit *visit = find(nullptr);
  if (!visit)
    visit = &visits_.adopt(new Visit);
  guests.all.insert(this);
  visit->lane = &provider.open_lane(stream, false);
  if (stream.capturable)
    visit->lane->timeline.expose();
  visit->provider = &provider;
  return *visit->lane;
}

bool GuestLanes::close(bool may_retry) noexcept {
  if (visits_.begin() == visits_.end())
    return true;
  auto &guests = immortal<Guests>();
  const std::scoped_lock lock(guests.mutex);
  for (Visit &visit : visits_) {
    if (Provider *host = visit.provider; host && !host->close_lane(*visit.lane, may_retry))
      return false;
    visit.provider = nullptr;
  }
  guests.all.erase(this);
  return true;
}

void GuestLanes::forget(const Provider &provider) noexcept {
  auto &guests = immortal<Guests>();
  const std::scoped_lock lock(guests.mutex);
  for (const GuestLanes *lanes : guests.all)
    if (Visit *visit = lanes->find(&provider))
      visit->provider = nullptr;
}

} // namespace gov
