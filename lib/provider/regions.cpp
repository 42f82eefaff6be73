#include "provider/regions.hpp"

#include "provider/region.hpp"

#include <set>

namespace gov {

Regions::Found Regions::find(uint64_t address) {
  if (count_ == 0)
    return {};
  const std::scoped_lock lock(index_lock_);
  const auto after = by_address_.upper_bound(address);
  const Region *region = after == by_address_.begin() ? nullptr : std::prev(after)->second;
  if (!region || !region->extent_.range().contains(address))
    return {};
  return {true, region->block_};
}

Backlog Regions::backlog() {
  Backlog backlog;
  if (count_ == 0)
    return backlog;
  const std::scoped_lock lock(mutex_);
  backlog.oldest_pending = finishing_ticket_;
  for (const auto &[address, region] : by_address_) {
    if (region->all_holds([](const WaitPoint &hold) {
          return hold.reached() || hold.timeline->is_awaitable();
        })) {
      backlog.pending_bytes += region->surplus_bytes();
      backlog.oldest_pending = std::min(backlog.oldest_pending, region->older_.ticket);
    } else {
      backlog.graph_bytes += region->surplus_bytes();
    }
  }
  return backlog;
}

void Regions::add_pending(PendingFrees &sum, uint64_t earlier_than_ns) {
  if (count_ == 0)
    return;
  const std::scoped_lock lock(mutex_);
  for (const auto &[address, region] : by_address_)
    if (region->older_ && !paused_)
      sum.add(region->older_.holds, region->leaving_bytes(),
              region->older_.made_ns <= earlier_than_ns);
}

void Regions::each_retiring(
    const std::function<void(const WaitList &, uint64_t, uint64_t)> &visit) {
  const std::scoped_lock lock(mutex_);
  for (const auto &[address, region] : by_address_)
    visit(region->older_.holds, region->surplus_bytes(), region->older_.made_ns);
}

void Regions::each_mapped(const std::function<void(Range, gov_tag)> &visit) {
  const std::scoped_lock lock(mutex_);
  for (const auto &[address, region] : by_address_)
    if (const uint64_t bytes = region->extent_.mapped_bytes(); bytes != 0)
      visit({address, address + bytes}, region->options_.tag);
}

// For any region's if `of` is null.
void Regions::wait_for_notice(std::unique_lock<std::mutex> &lock, const Region *of) {
  const auto clear = [&] { return !noticing_ || (of && of != noticing_); };
  if (!clear() && provider_.worker_.is_this_thread())
    fail(GOV_ERROR_WOULD_DEADLOCK, "this call would wait for the notice that it is made from");
  noticed_.wait(lock, clear);
}

// Runs one of the host's callbacks with the mutex let go, unless the provider is closed.
template <class Callback>
void Regions::call_host(std::unique_lock<std::mutex> &lock, Callback callback) {
  if (silenced_)
    return;
  ++running_callbacks_;
  lock.unlock();
  succeeds([&] {
    const process::CallbackScope scope(this);
    callback();
  });
  lock.lock();
  --running_callbacks_;
  noticed_.notify_all();
}

// True if the region has nothing left to take away.
bool Regions::retire(std::unique_lock<std::mutex> &lock, Region &region) {
  if (region.released_ && !region.try_close())
    return false;
  if (!region.older_)
    return true;
  region.older_.holds.remove_if(provider_.holds_, [](const WaitPoint &hold) {
    hold.timeline->advance();
    return hold.reached();
  });
  if (!region.older_.holds.empty())
    return false;
  const size_t keep = region.older_.keep_pages;
  const uint64_t from = region.extent_.place(keep, keep).begin;
  const Range going{from, std::max(from, region.address() + region.extent_.mapped_bytes())};
  if (region.options_.notice) {
    noticing_ = &region;
    call_host(lock, [&] { region.notify(going); });
    noticing_ = nullptr;
  }
  region.extent_.truncate(keep);
  ++retired_;
  finishing_ticket_ = region.older_.ticket;
  region.older_ = std::exchange(region.newer_, {});
  return !region.older_;
}

void Regions::finish(std::unique_lock<std::mutex> &lock, Region &region) {
  {
    const std::scoped_lock indexing(index_lock_);
    by_address_.erase(region.address());
  }
  const gov_region_options options = region.options_;
  delete &region;
  if (options.release_context)
    call_host(lock, [&] { options.release_context(options.context); });
  lock.unlock();
  provider_.release();
  lock.lock();
  --count_;
}

bool Regions::retire() {
  if (count_ == 0)
    return false;
  bool more = false;
  std::unique_lock lock(mutex_);
  // By address, since the mutex is let go on the way.
  for (auto at = by_address_.begin(); at != by_address_.end() && !paused_;) {
    const auto [address, region] = *at;
    if (!retire(lock, *region))
      more = true;
    else if (region->released_ && !region->block_)
      finish(lock, *region);
    finishing_ticket_ = UINT64_MAX;
    at = by_address_.upper_bound(address);
  }
  return more;
}

void Regions::grant(Access access) {
  const std::scoped_lock lock(mutex_);
  access.peers |= access_.peers;
  for (const auto &[address, region] : by_address_)
    region->extent_.grant(access, region->read_only_pages());
  access_ = access;
}

void Regions::silence() {
  std::unique_lock lock(mutex_);
  silenced_ = true;
  noticed_.wait(lock, [&] { return running_callbacks_ == 0; });
}

void Regions::pause() {
  std::unique_lock lock(mutex_);
  wait_for_notice(lock, nullptr);
  paused_ = true;
}

void Regions::resume() noexcept {
  const std::scoped_lock lock(mutex_);
  paused_ = false;
  provider_.worker_.wake();
}

template <class Visit>
void Regions::each_sleeper(Visit visit) {
  const std::scoped_lock lock(mutex_);
  for (const auto &[address, region] : by_address_)
    if (region->kind_ == SharedPage::Kind::ordinary)
      visit(*region, region->extent_);
}

void Regions::save(const std::vector<bool> &kept_tags,
                   const std::function<uint64_t(Range)> &copy_out) {
  std::map<SharedPage *, Range> kept;
  each_sleeper([&](const Region &region, const Extent &extent) {
    for (size_t index = 0; index < extent.size(); ++index) {
      SharedPage &page = extent.page(index);
      page.saved_at = 0;
      if (kept_tags[page.tag] || kept_tags[region.options_.tag])
        kept.emplace(&page, extent.place(index, index + 1));
    }
  });
  // With the mutex let go, since pinned memory is a claim, which can call a reclaimer.
  for (const auto &[page, range] : kept)
    page->saved_at = copy_out(range);
}

void Regions::give_notices() {
  std::vector<std::pair<const Region *, Range>> notices;
  each_sleeper([&](const Region &region, const Extent &extent) {
    notices.emplace_back(&region,
                         Range{region.address(), region.address() + extent.mapped_bytes()});
  });
  std::unique_lock lock(mutex_);
  for (const auto &notice : notices)
    call_host(lock, [&] { notice.first->notify(notice.second); });
}

void Regions::vacate() noexcept {
  each_sleeper([](const Region &, Extent &extent) { extent.vacate(); });
}

uint64_t Regions::bytes_to_restore() {
  std::set<const SharedPage *> seen;
  uint64_t bytes = 0;
  each_sleeper([&](const Region &, const Extent &extent) {
    for (size_t index = 0; index < extent.size(); ++index)
      if (const SharedPage &page = extent.page(index); !page.handle && seen.insert(&page).second)
        bytes += extent.page_bytes();
  });
  return bytes;
}

bool Regions::restore(Credit &credit, const Extent::Filled &filled) {
  bool has_room = true;
  each_sleeper([&](const Region &, Extent &extent) {
    has_room = has_room && extent.map(credit, access_, filled);
  });
  return has_room;
}

void Regions::protect() {
  each_sleeper([&](const Region &region, Extent &extent) {
    if (region.read_only_bytes_ != 0)
      extent.grant(access_, region.read_only_pages());
  });
}

} // namespace gov
