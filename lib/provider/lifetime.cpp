// A provider from creation to destruction, and the job of its worker.
//
// Live buffers hold no reference, which keeps a shared counter off the warm path. Instead, once the
// count has been 0 every free takes the general path and holds one while it runs, so the release at
// the end of the last free is the one that finds nothing left.
#include "provider/provider.hpp"

#include "provider/registry.hpp"

namespace gov {

namespace {

Budget &make_budget(const ProviderOptions &options) {
  const bool on_host = options.device.kind == GOV_DEVICE_HOST;
  uint32_t tier = options.pinned ? GOV_TIER_PINNED : GOV_TIER_DEVICE;
  if (options.parent && on_host && !options.pinned && options.parent->tier() == GOV_TIER_HOST)
    tier = GOV_TIER_HOST;
  if (options.parent && options.parent->tier() != tier)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "the budget `%.100s` is not of the %s tier, as this provider needs",
         options.parent->name().c_str(), options.pinned ? "pinned" : "device");
  return *Budget::create(options.name, tier, options.parent, options.limit).release();
}

} // namespace

Provider::Provider(Device &device, const ProviderOptions &options)
    : device_(device), id_(device.id()), pinned_(options.pinned),
      pages_(pinned_ ? device.pinned_pages() : device.pages()),
      on_device_(registry::on_device(device, pinned_)), budget_(make_budget(options)),
      account_(Ref<Budget>(&budget_)), lanes_(device), arena_(pages_, account_, lanes_, pinned_),
      injected_(device, account_, lanes_.pool()), queue_(holds_), regions_(*this),
      capture_probe_(lanes_), compute_(Stream::create_builtin(*this)),
      copy_(Stream::create_builtin(*this)) {
  // Started now, because a release that needs it later has no way to fail.
  worker_.start([](void *self) { return static_cast<Provider *>(self)->work(); }, this);
  AtScopeEnd stop([&] { worker_.stop(); });
  // Other threads can reach the provider from here on, so it must be whole.
  in_tree_.emplace(budget_.sources(), ReclaimSource{budget_, this});
  among_neighbours_.emplace(on_device_, ReclaimSource{budget_, this});
  registry::add(*this);
  stop.dismiss();
}

Provider &Provider::create(const ProviderOptions &options) {
  return *new Provider(open_device(options.device), options);
}

Provider::~Provider() {
  in_tree_.reset();
  among_neighbours_.reset();
  registry::remove(*this);
  GuestLanes::forget(*this);
  worker_.stop();
  injected_.shut_down();
}

void Provider::release() {
  for (uint64_t count = references_; count > 1;)
    if (references_.compare_exchange_weak(count, count - 1))
      return;
  std::unique_lock lock(mutex_);
  if (--references_ != 0 || handed_over_)
    return;
  orphaned_ = true;
  update_warm();
  // In this order: whoever frees the last buffer has taken a reference first.
  if (count().live_buffers != 0 || references_ != 0)
    return;
  if (process::in_host_function() || worker_.is_this_thread() || !is_drained()) {
    handed_over_ = true;
    worker_.wake();
    return;
  }
  // The worker is in no callback and has none to come, so waiting for it is safe. The count stays
  // above 0 in case `destroy` makes a call that takes a reference.
  references_ = 1;
  lock.unlock();
  delete this;
}

bool Provider::is_drained() {
  fence_all();
  for (const Lane &lane : lanes_)
    if (!lane.timeline.reached(lane.timeline.is_graph() ? lane.timeline.now()
                                                        : Epoch{lane.newest_stamp}))
      return false;
  return queue_.empty();
}

void Provider::update_warm() {
  warm_ = served_ && commits_on_demand() && !pinned_ && !closing_ && !closed_ && !orphaned_ &&
          !is_asleep() && !trace_.is_on();
}

void Provider::require_open() const {
  if (closed_)
    fail(GOV_ERROR_CLOSED, "the provider is closed");
}

void Provider::close(bool abandon, uint64_t timeout_ns) {
  if (worker_.is_this_thread() || injected_.is_in_callback() || regions_.is_in_callback())
    fail(GOV_ERROR_WOULD_DEADLOCK, "a provider cannot be closed from one of its own callbacks");
  const auto require_unused = [&] {
    const gov_stats now = count();
    if (now.live_buffers != 0 || now.graph_bytes != 0)
      fail(GOV_ERROR_BUSY,
           "%" PRIu64 " buffers are live and graphs hold %" PRIu64
           " bytes; free them first, or pass GOV_CLOSE_ABANDON",
           now.live_buffers, now.graph_bytes);
  };
  if (!closed_) {
    if (!abandon)
      require_unused();
    try {
      wait_idle(timeout_ns);
    } catch (const Error &error) {
      if (!abandon && error.status != GOV_ERROR_DEVICE_LOST)
        throw;
    }
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    update_warm();
    const AtScopeEnd decide([&] {
      closing_ = false;
      update_warm();
    });
    if (!abandon) {
      // In this order, since a buffer goes from being allocated, to live, to the queue.
      const bool allocating = admitted_ != 0;
      require_unused();
      if (allocating || (injected_.is_installed() && !queue_.empty() && !device_.is_lost()))
        fail(GOV_ERROR_BUSY, "another thread is still allocating or freeing; stop it first");
    }
    closed_ = true;
  }
  injected_.shut_down();
  regions_.silence();
  trace_.flush();
  failure_callback_.set(nullptr, nullptr);
  succeeds([&] { trim(0); });
}

void Provider::inject(const Injected::Allocator &allocator) {
  injected_.check_device(allocator);
  std::unique_lock lock(mutex_);
  require_open();
  if (served_ || admitted_ != 0)
    fail(GOV_ERROR_ALREADY_SERVING,
         "the provider has served memory, and its mechanism cannot be replaced underneath memory "
         "that it has served; inject before the first allocation, or make a new provider");
  const Injected::Allocator replaced = injected_.install(allocator);
  lock.unlock();
  injected_.destroy(replaced);
}

void Provider::set_failure_callback(gov_failure_callback function, void *context) {
  if (failure_callback_.is_in_callback())
    fail(GOV_ERROR_WOULD_DEADLOCK, "the failure callback cannot be changed from inside itself");
  if (function)
    require_open();
  failure_callback_.set(function, context);
}

// What an earlier user of the lane left is idle. Left there, it would merge with new frees and be
// pending again.
void Provider::tidy(Lane &lane) {
  for (const SizeClass size_class : {small_blocks, large_blocks})
    arena_.collect(lane, size_class, Effort::thorough);
}

Lane &Provider::open_lane(const StreamInfo &stream, bool guards_frees) {
  Lane &lane = lanes_.open(stream);
  tidy(lane);
  if (guards_frees) {
    AtScopeEnd undo([&] { lanes_.close(lane, false); });
    const std::scoped_lock lock(guards_lock_);
    guards_.add(holds_, lane.timeline, lane.timeline.now());
    undo.dismiss();
  }
  return lane;
}

Lane *Provider::graph_of(Lane &lane) {
  Lane *graph = lanes_.graph_of(lane);
  if (graph && graph->timeline.reached(graph->newest_stamp))
    tidy(*graph);
  return graph;
}

void Provider::finish_later(DeferredTask &chore) {
  const std::scoped_lock lock(mutex_);
  chores_.push(&chore);
  ++unfinished_count_;
  worker_.wake();
}

bool Provider::finish_chores() {
  Fifo<DeferredTask> chores;
  Fifo<DeferredTask> again;
  std::unique_lock lock(mutex_);
  chores.append(chores_);
  lock.unlock();
  while (DeferredTask *chore = chores.pop()) {
    if (chore->try_finish()) {
      // Released first, so that after a wait_idle the caller's release can be the last.
      release();
      --unfinished_count_;
    } else {
      again.push(chore);
    }
  }
  lock.lock();
  chores_.append(again);
  return chores_.empty();
}

void Provider::release_to_allocator() {
  lanes_.advance();
  if (device_.is_lost() && !std::exchange(loss_reported_, true) && !queue_.empty()) {
    try {
      device_.require_alive();
    } catch (...) {
      failure_callback_.report(current_error());
    }
  }
  while (Block *block = process::is_over() ? nullptr : queue_.begin()) {
    bool released = true;
    try {
      injected_.release(block);
    } catch (...) {
      released = false;
      failure_callback_.report(current_error());
    }
    queue_.finish(released);
  }
}

// A capture can keep a fence from being recorded, and the time-out spares a caller whose own next
// call is what a stream waits for.
void Provider::await_releases() noexcept {
  if (process::in_host_function() || worker_.is_this_thread())
    return;
  const uint64_t ticket = queue_.next_ticket();
  succeeds([&] {
    for (Deadline deadline(GOV_DEFAULT_TIMEOUT_NS);
         queue_.survey().oldest_pending < ticket && !device_.is_lost() && !process::is_over() &&
         !registry::any_capturing(id_) && deadline.pause();)
      device_.require_alive();
  });
}

Worker::Next Provider::work() {
  trace_.flush_if_due();
  bool more = !finish_chores();
  more = regions_.retire() || more;
  if (injected_.is_installed()) {
    release_to_allocator();
    more = more || !queue_.empty();
  }
  {
    const std::scoped_lock lock(mutex_);
    if (!handed_over_)
      return more ? Worker::Next::poll : trace_.is_on() ? Worker::Next::doze : Worker::Next::sleep;
  }
  if (!is_drained())
    return Worker::Next::poll;
  delete this;
  return Worker::Next::exit;
}

} // namespace gov
