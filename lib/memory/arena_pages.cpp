// What is done to all of the arena's pages at once: opening them to peers, and sleep.
#include "memory/arena.hpp"

namespace gov {

void fail_asleep() {
  fail(GOV_ERROR_ASLEEP, "the provider is asleep; wake it with gov_provider_wake");
}

template <class Visit>
void Arena::each_page(Visit visit) {
  if (!is_built())
    return;
  const size_t lower = spaces_[0]->range().begin < spaces_[1]->range().begin ? 0 : 1;
  spaces_[lower]->each_page(visit);
  spaces_[1 - lower]->each_page(visit);
}

void Arena::grant(Access access) {
  const std::scoped_lock growing(growth_mutex_);
  access.peers |= access_.peers;
  each_page([&](Range range, const Page &page) {
    if (!page.asleep)
      source_.grant_access(range, access);
  });
  splices_.grant(access);
  access_ = access;
}

void Arena::freeze(bool frozen) {
  const std::scoped_lock growing(growth_mutex_);
  frozen_ = frozen;
}

// A page that will not unmap simply stays awake.
void Arena::vacate(const std::function<bool(Range)> &may_go) noexcept {
  std::unique_lock growing(growth_mutex_);
  splices_.drop_spare();
  each_page([&](Range range, Page &page) {
    // `may_go` waits for a copy. The arena is frozen, so its pages stay as they are meanwhile.
    growing.unlock();
    const bool goes = !page.asleep && may_go(range);
    growing.lock();
    const auto unmap = [&] {
      splices_.put_to_sleep(range);
      source_.unmap(range);
    };
    if (!goes || !succeeds(unmap))
      return;
    page.asleep = true;
    if (succeeds([&] { source_.release(page.handle, page.size); }))
      account_.refund(page.size);
    else
      account_.quarantine(page.size);
  });
}

uint64_t Arena::bytes_to_restore() {
  const std::scoped_lock growing(growth_mutex_);
  if (is_built())
    release_idle(UINT64_MAX);
  uint64_t bytes = 0;
  each_page([&](Range range, const Page &page) { bytes += page.asleep ? range.size() : 0; });
  return bytes;
}

bool Arena::restore(Credit &credit, const std::function<void(Range)> &filled) {
  const std::scoped_lock growing(growth_mutex_);
  bool has_room = true;
  each_page([&](Range range, Page &page) {
    if (has_room && page.asleep) {
      const std::optional<PageHandle> handle = source_.commit(range, access_);
      has_room = handle.has_value();
      if (handle) {
        credit.spend(page.size);
        page = {*handle, page.size};
      }
    }
    // One that is awake may have been left empty by a wake that failed.
    if (has_room)
      filled(range);
  });
  return has_room && unless_full([&] { splices_.wake(access_); });
}

uint64_t Arena::releasable_bytes() {
  const std::scoped_lock growing(growth_mutex_);
  const std::scoped_lock lock(idle_.lock);
  uint64_t bytes = 0;
  for (const FreeIndex &index : idle_.free) {
    index.each_from_largest([&](Span *span) {
      const Space &space = *spaces_[as_block(span)->size_class];
      for (Range page = span->range();
           (page = space.first_page_in({page.begin, span->end()})).size() != 0;
           page.begin = page.end)
        bytes += page.size();
      return span->size >= source_.granule();
    });
  }
  return bytes;
}

} // namespace gov
