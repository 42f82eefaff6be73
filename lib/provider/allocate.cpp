// The general path of an allocation: admission, and the ladder that is climbed on a miss.
#include "provider/provider.hpp"

namespace gov {

// Keeps injection out while a first allocation is in flight, and for good once one has succeeded.
// It also shows a close that an injected allocator is in use.
class Provider::Admission : Immovable {
public:
  explicit Admission(Provider &provider)
      : provider_(provider), counted_(!provider.served_ || !provider.commits_on_demand()) {
    std::unique_lock lock(provider_.mutex_, std::defer_lock);
    if (counted_)
      lock.lock();
    provider_.require_open();
    if (counted_)
      ++provider_.admitted_;
  }

  ~Admission() {
    if (!counted_)
      return;
    const std::scoped_lock lock(provider_.mutex_);
    --provider_.admitted_;
    provider_.served_ = provider_.served_ || served;
    provider_.update_warm();
  }

  bool served = false;

private:
  Provider &provider_;
  bool counted_;
};

class Provider::Ladder : Immovable {
public:
  Ladder(Provider &provider, const Request &request, Lane &lane)
      : provider_(provider), arena_(provider.arena_), request_(request), lane_(lane),
        patient_(request.may_reclaim && !lane.timeline.is_graph()),
        deadline_(patient_ ? request.timeout_ns : 0) {}

  ~Ladder() {
    if (deadline_.waited_ns() != 0)
      provider_.waited_ns_ += deadline_.waited_ns();
  }

  Block &from_arena();
  Block &from_injected();

private:
  void require_possible(const Shape &shape);
  void fence_own_frees();
  Block *take_stashed(const Shape &shape);
  Block *take_collected(const Shape &shape);
  Block *take_anything(const Shape &shape);
  bool is_crowded();
  bool could_come(uint64_t size, uint64_t room);
  void describe(const gov_stats &now, uint64_t missing) const;
  [[noreturn]] void refuse(gov_status status, uint64_t missing);

  Provider &provider_;
  Arena &arena_;
  const Request &request_;
  Lane &lane_;
  bool patient_;
  Deadline deadline_;
};

void Provider::Ladder::describe(const gov_stats &now, uint64_t missing) const {
  if (request_.shortfall)
    *request_.shortfall = {
        0, 0, request_.bytes, missing, now.committed_bytes, now.limit_bytes, now.pending_bytes};
}

void Provider::Ladder::refuse(gov_status status, uint64_t missing) {
  const gov_stats now = provider_.count();
  describe(now, missing);
  const DeviceName device(provider_.id_);
  if (status == GOV_ERROR_OUT_OF_ADDRESS_SPACE)
    fail(status,
         "%" PRIu64 " bytes aligned to %" PRIu64 " do not fit in what is left of the %" PRIu64
         " bytes of address space reserved on %s; free buffers or ask for less",
         request_.bytes, request_.align, arena_.capacity(), device.text);
  const bool by_limit = status == GOV_ERROR_OVER_BUDGET;
  fail(status,
       "%" PRIu64 " bytes need %" PRIu64 " more than %s allows: %" PRIu64 " of %" PRIu64
       " bytes are committed on %s, with %" PRIu64 " live, %" PRIu64 " pending and %" PRIu64
       " held by graphs; free buffers%s%s",
       request_.bytes, missing, by_limit ? "the limit" : "the device", now.committed_bytes,
       by_limit ? now.limit_bytes : provider_.pages_.total_bytes(), device.text, now.live_bytes,
       now.pending_bytes, now.graph_bytes,
       now.pending_bytes != 0 ? ", let the streams catch up" : "",
       by_limit ? " or raise the limit" : " or make room outside this provider");
}

// What no amount of freeing could allow is refused before anything is disturbed.
void Provider::Ladder::require_possible(const Shape &shape) {
  const Budget &budget = provider_.budget_;
  const PageSource &pages = provider_.pages_;
  if (budget.limit() != 0 && shape.size > budget.limit())
    refuse(GOV_ERROR_OVER_BUDGET, excess(round_up(shape.size, pages.granule()), budget.room()));
  if (shape.size > pages.total_bytes())
    refuse(GOV_ERROR_OUT_OF_MEMORY, shape.size - excess(pages.total_bytes(), budget.used()));
  if (std::max(shape.size, shape.align) > arena_.capacity())
    refuse(GOV_ERROR_OUT_OF_ADDRESS_SPACE, shape.size);
}

void Provider::Ladder::fence_own_frees() {
  if (!lane_.timeline.is_exposed())
    return;
  lane_.timeline.want(lane_.newest_stamp);
  lane_.timeline.fence();
}

Block *Provider::Ladder::take_stashed(const Shape &shape) {
  if (shape.size_class != small_blocks || lane_.stash.bytes() == 0)
    return nullptr;
  // Or a block with no fence would hold up the neighbours that it merges with.
  fence_own_frees();
  {
    const std::scoped_lock lock(lane_.lock);
    arena_.spill(lane_);
  }
  return arena_.take(lane_, shape);
}

Block *Provider::Ladder::take_collected(const Shape &shape) {
  const uint64_t before = arena_.progress();
  provider_.advance_queue();
  for (Lane &other : provider_.lanes_)
    if (&other != &lane_)
      arena_.collect(other, shape.size_class, Effort::light);
  return arena_.progress() != before ? arena_.take(lane_, shape) : nullptr;
}

// The last resort under a tight limit: the other size class may have a page with room in it.
Block *Provider::Ladder::take_anything(const Shape &shape) {
  Shape other = shape;
  other.size_class = shape.size_class == small_blocks ? large_blocks : small_blocks;
  return arena_.take(lane_, other);
}

// Without this bound, a stream that lags would make the arena fill the device.
bool Provider::Ladder::is_crowded() {
  const uint64_t bound =
      std::max(provider_.lanes_.peak_live_bytes(), provider_.pages_.total_bytes() / 8);
  return patient_ && provider_.budget_.used() > bound && provider_.count().pending_bytes > bound;
}

// Whether frees that have been made already could make room.
bool Provider::Ladder::could_come(uint64_t size, uint64_t room) {
  bool uncollected = provider_.queue_.survey().has_pending();
  for (const Lane &lane : provider_.lanes_)
    uncollected = uncollected || (lane.free_bytes() != 0 && lane.timeline.is_awaitable());
  const gov_stats now = provider_.count();
  return uncollected && excess(size, room) <= now.idle_bytes + now.pending_bytes;
}

Block &Provider::Ladder::from_arena() {
  if (!is_power_of_two(request_.align))
    fail(GOV_ERROR_INVALID_ARGUMENT, "alignment %" PRIu64 " is not a power of two; 256 suits most",
         request_.align);
  arena_.build();
  const Shape shape(request_.bytes, request_.align);
  require_possible(shape);

  // A stream with no large frees of its own is often taking over from another. What that one left
  // should merge with idle memory before anything is placed there.
  if (shape.size_class == large_blocks && request_.stream && lane_.free[large_blocks].bytes() == 0)
    if (Block *block = take_collected(shape))
      return *block;

  Growth growth = Growth::moving;
  for (unsigned hasty_tries = 0;;) {
    if (Block *block = arena_.take(lane_, shape))
      return *block;
    if (Block *block = take_stashed(shape))
      return *block;
    if (Block *block = take_collected(shape))
      return *block;
    provider_.device_.require_alive();
    if (growth != Growth::device_full && !is_crowded()) {
      const Grown grown = arena_.grow(lane_, shape, Growth::fresh);
      if (grown.block)
        return *grown.block;
      if (grown.refusal == GOV_ERROR_OUT_OF_MEMORY)
        growth = Growth::device_full;
    }

    fence_own_frees();
    arena_.collect_all();
    if (is_crowded() && deadline_.pause())
      continue;
    const uint64_t progress = arena_.progress();
    const Grown grown = arena_.grow(lane_, shape, growth);
    if (grown.block)
      return *grown.block;
    if (grown.refusal == GOV_OK)
      continue;
    if (grown.refusal == GOV_ERROR_OUT_OF_MEMORY &&
        std::exchange(growth, Growth::device_full) != Growth::device_full)
      continue;

    // At the limit.
    if (Block *block = take_anything(shape))
      return *block;
    if (patient_ && request_.stream)
      if (Block *block = arena_.take_pending(lane_, request_.stream->handle(), shape))
        return *block;
    const bool worth_waiting = grown.refusal == GOV_ERROR_OUT_OF_ADDRESS_SPACE
                                   ? could_come(0, 0)
                                   : could_come(shape.size, grown.room);
    if (worth_waiting && deadline_.pause())
      continue;
    // Another thread may have made memory idle since the last look.
    if (arena_.progress() == progress || ++hasty_tries == 8)
      refuse(grown.refusal, grown.missing);
  }
}

Block &Provider::Ladder::from_injected() {
  Budget &budget = provider_.budget_;
  // The worker is what makes room, so it must not wait for room.
  const bool may_wait = !provider_.worker_.is_this_thread();
  for (bool last_try = false;;) {
    try {
      if (Block *block = provider_.injected_.allocate(request_.bytes, request_.align))
        return *block;
    } catch (const Error &) {
      describe(provider_.count(), request_.bytes);
      throw;
    }
    if (last_try)
      refuse(GOV_ERROR_OVER_BUDGET, excess(request_.bytes, budget.room()));
    // In this order, since a release adds to the room before it leaves the queue.
    const uint64_t pending = provider_.queue_.survey().pending_bytes;
    last_try = !may_wait || excess(request_.bytes, budget.room()) > pending || !deadline_.pause();
  }
}

void Provider::require_same_device(const Stream &stream) const {
  if (&stream.device() != &device_)
    fail(GOV_ERROR_WRONG_DEVICE, "the stream is on %s, but the provider is on %s",
         DeviceName(stream.device().id()).text, DeviceName(id_).text);
}

void Provider::count_failure(gov_status status) {
  if (status == GOV_ERROR_OVER_BUDGET)
    ++failed_over_budget_;
  else if (status == GOV_ERROR_OUT_OF_MEMORY)
    ++failed_out_of_memory_;
  else if (status != GOV_ERROR_INVALID_ARGUMENT)
    ++failed_other_;
}

gov_buffer Provider::allocate_in(Lane &lane, const Request &request) {
  enforce_limit();
  {
    const std::scoped_lock lock(lane.lock);
    lane.ledger.reserve(request.tag);
  }
  Admission admission(*this);
  // The host writes to pinned memory out of stream order, so it must be idle.
  Request unordered = request;
  unordered.stream = nullptr;
  unordered.may_reclaim = request.may_reclaim && !lane.timeline.is_graph();
  Ladder ladder(*this, pinned_ ? unordered : request, pinned_ ? lanes_.idle() : lane);
  Block &block = injected_.is_installed() ? ladder.from_injected() : ladder.from_arena();
  admission.served = true;
  const std::scoped_lock lock(lane.lock);
  return open_buffer(block, lane, request.bytes, request.tag);
}

gov_buffer Provider::allocate(const Request &request) {
  process::require_device_access();
  if (request.bytes >= max_bytes || request.align >= max_bytes)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "%" PRIu64 " bytes aligned to %" PRIu64 " is beyond any address space; check the "
         "arithmetic for a negative or wrapped size",
         request.bytes, request.align);
  if (request.stream) {
    require_same_device(*request.stream);
    request.stream->require_usable();
  }
  try {
    if (device_.is_lost())
      device_.require_alive();
    Lane *lane = request.stream ? &request.stream->lane_in(*this) : &lanes_.idle();
    const Capture capture = request.stream ? request.stream->capture_state() : Capture::none;
    if (capture == Capture::broken)
      fail(GOV_ERROR_CAPTURING, "the stream is in a broken capture, or is the legacy stream while "
                                "a blocking stream captures; end that capture first");
    if (Lane *graph = capture == Capture::active ? graph_of(*lane) : nullptr)
      lane = graph;
    return allocate_in(*lane, request);
  } catch (...) {
    count_failure(current_error().status);
    throw;
  }
}

} // namespace gov
