// Ties a stream to other providers, and undoes that. One mutex for the process guards all ties.
#include "runtime/guest_caches.hpp"

#include <set>

namespace gov {
namespace {

struct Guests {
  Mutex mutex{Rank::guest_streams};
  std::set<GuestCaches *> all;
};

} // namespace

GuestCaches::Visit *GuestCaches::find(const Collector *host) const {
  for (Visit &visit : visits_)
    if (visit.host == host)
      return &visit;
  return nullptr;
}

Cache &GuestCaches::in(Caches &caches, Collector &collector, const StreamInfo &stream) {
  if (const Visit *visit = find(&collector))
    return *visit->cache;
  auto &guests = immortal<Guests>();
  const std::scoped_lock lock(guests.mutex);
  if (const Visit *visit = find(&collector))
    return *visit->cache;
  Visit *visit = find(nullptr);
  if (!visit)
    visit = &visits_.adopt(new Visit);
  guests.all.insert(this);
  // This provider hears of neither announcements nor the host's learning the stream's handle, so it
  // assumes the worst.
  StreamInfo unannounced = stream;
  unannounced.announces = false;
  visit->cache = &caches.open(unannounced, false);
  if (stream.capturable)
    visit->cache->timeline->allow_captures();
  visit->host = &collector;
  return *visit->cache;
}

bool GuestCaches::close(bool may_retry) noexcept {
  if (visits_.begin() == visits_.end())
    return true;
  auto &guests = immortal<Guests>();
  const std::scoped_lock lock(guests.mutex);
  for (Visit &visit : visits_) {
    if (Collector *host = visit.host; host && !host->close(*visit.cache, may_retry))
      return false;
    visit.host = nullptr;
  }
  guests.all.erase(this);
  return true;
}

void GuestCaches::forget(const Collector &collector) noexcept {
  auto &guests = immortal<Guests>();
  const std::scoped_lock lock(guests.mutex);
  for (const GuestCaches *caches : guests.all)
    if (Visit *visit = caches->find(&collector))
      visit->host = nullptr;
}

} // namespace gov
