// The life of a stream, and the calls that order work on it. Its timeline does the locking.
#include "runtime/stream.hpp"

#include "runtime/provider.hpp"

namespace gov {
namespace {

struct HostCall {
  HostFunction function;
  void *argument;

  static void run(void *self) {
    const process::HostFunctionScope scope;
    const auto *call = static_cast<const HostCall *>(self);
    best_effort("calling a host function", [&] { call->function(call->argument); });
  }
  static void destroy(void *self) { delete static_cast<HostCall *>(self); }
  static void run_once(void *self) {
    run(self);
    destroy(self);
  }
};

} // namespace

Stream::Stream(Provider &provider, Origin origin, uint32_t flags, StreamHandle imported, Life life)
    : provider_(provider), device_(provider.device), origin_(origin), life_(life) {
  info_.capturable = (flags & GOV_STREAM_NO_CAPTURE) == 0;
  info_.announces = (flags & GOV_STREAM_ANNOUNCES_CAPTURES) != 0;
  info_.is_mortal = life != Life::lasting;
  info_.thread = StreamInfo::this_thread();
  if (is_foreign()) {
    info_.import = device_.import_stream(imported);
    info_.handle = imported;
  } else {
    info_.handle = device_.create_stream();
  }
  AtScopeEnd drop([&] { device_.drop_stream(info_.handle, !is_foreign()); });
  cache_ = &provider.caches.open(info_, (flags & GOV_STREAM_GUARDS_FREES) != 0);
  if (!info_.is_mortal)
    drop.dismiss();
  timeline_ = cache_->timeline;
  warm_provider_ = is_per_thread() || is_nameless() ? nullptr : &provider;
  if (is_foreign())
    allow_captures();
  if (origin == Origin::created || origin == Origin::imported)
    provider.retain();
}

Stream::~Stream() {
  guest_caches_.close(false);
  if (join_event_)
    device_.destroy_event(*join_event_);
  if (!info_.is_mortal)
    device_.drop_stream(info_.handle, !is_foreign());
}

Stream &Stream::create(Provider &provider, uint32_t flags) {
  return *new Stream(provider, Origin::created, flags, {}, Life::lasting);
}

Stream &Stream::import(Provider &provider, StreamHandle handle, uint32_t flags, Keeper keeper) {
  auto *stream = new Stream(provider, Origin::imported, flags, handle, Life::lasting);
  stream->keeper_ = keeper;
  return *stream;
}

Stream &Stream::borrow(Provider &provider, StreamHandle handle, uint32_t flags, Life life) {
  return *new Stream(provider, Origin::borrowed, flags, handle, life);
}

// Each of a host's references to a built-in or borrowed stream is also one to the provider.
void Stream::retain() {
  if (origin_ == Origin::builtin || origin_ == Origin::borrowed)
    provider_.retain();
  if (origin_ != Origin::builtin)
    ++references_;
}

void Stream::release() {
  Provider &provider = provider_;
  const Origin origin = origin_;
  if (origin != Origin::builtin && --references_ == 0)
    provider.finish(*this, !process::in_host_function());
  else if (origin == Origin::builtin || origin == Origin::borrowed)
    provider.release();
}

bool Stream::try_finish() {
  // A handle that nothing keeps may die as soon as the release returns, so there is no second try.
  const bool may_retry =
      origin_ == Origin::created || keeper_.release || (info_.import.permanent && !info_.is_mortal);
  if (!guest_caches_.close(may_retry) || !provider_.collector.close(*cache_, may_retry))
    return false;
  const Keeper keeper = keeper_;
  delete this;
  if (keeper.release)
    best_effort("releasing a stream's owner", [&] { keeper.release(keeper.argument); });
  return true;
}

Cache &Stream::cache_in(Provider &provider) {
  if (&provider == &provider_)
    return *cache_;
  if (info_.is_mortal)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "the stream was borrowed from another provider; borrow its handle from this one");
  return guest_caches_.in(provider.caches, provider.collector, info_);
}

User Stream::asker_in(Provider &provider) {
  Cache &own = cache_in(provider);
  const Capture capture = capture_state();
  if (capture == Capture::broken)
    fail(GOV_ERROR_CAPTURING, "the stream is in a broken capture, or is the legacy stream while "
                              "a blocking stream captures; end that capture first");
  return {&own, capture == Capture::active ? provider.timelines.graph_of(*own.timeline) : nullptr};
}

void Stream::require_device(const Device &of_provider) const {
  if (&device_ != &of_provider)
    fail(GOV_ERROR_WRONG_DEVICE, "the stream is on %s, but the provider is on %s",
         DeviceName(device_.id()).text, DeviceName(of_provider.id()).text);
}

void Stream::require_usable() const {
  process::require_device_access();
  if (!info_.is_reachable())
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "the stream is another thread's per-thread stream; import it again on this thread");
}

// The frees so far get their fence now. Afterwards, only calls on this stream could record it.
void Stream::allow_captures() const noexcept {
  Timeline &timeline = *timeline_;
  if (!info_.capturable || info_.announces || info_.is_mortal || timeline.may_be_captured() ||
      process::is_over())
    return;
  timeline.allow_captures();
  timeline.request_fence(cache_->newest_stamp);
  if (process::in_host_function())
    timeline.allow_any_thread_to_fence(timeline.now());
  else
    timeline.fence();
}

// A join uses an event of its own and not a fence, because inside a capture it is an edge of the
// graph.
void Stream::join(Stream &behind) {
  require_usable();
  behind.require_usable();
  if (&behind.device_ != &device_)
    fail(GOV_ERROR_WRONG_DEVICE, "a stream of %s cannot be joined behind one of %s",
         DeviceName(device_.id()).text, DeviceName(behind.device_.id()).text);
  if (&behind == this)
    return;
  if (capture_state() == Capture::active &&
      (behind.capture_state() != Capture::active ||
       device_.capture_id(handle()) != device_.capture_id(behind.handle())))
    fail(GOV_ERROR_CAPTURING, "a capturing stream cannot wait for work outside its capture; join "
                              "before the capture begins");
  if (behind.capture_state() != Capture::none) {
    if (!info_.capturable)
      fail(GOV_ERROR_CAPTURING, "the join would pull a stream that has GOV_STREAM_NO_CAPTURE into "
                                "the capture of `behind`; use a stream without that flag");
    if (info_.announces && !timeline_->may_be_captured())
      fail(GOV_ERROR_CAPTURING, "the join would pull the stream into a capture that its provider "
                                "has not been told of; call gov_provider_begin_capture first");
    allow_captures();
  }
  const std::scoped_lock lock(behind.join_mutex_);
  if (!behind.join_event_)
    behind.join_event_ = device_.create_event();
  device_.record(*behind.join_event_, behind.handle());
  device_.wait(handle(), *behind.join_event_);
}

void Stream::launch_host(HostFunction function, void *argument) {
  require_usable();
  auto call = std::make_unique<HostCall>(function, argument);
  if (capture_state() == Capture::active) {
    // It runs at every replay, so it lives as long as the graph.
    device_.after_graph(handle(), HostCall::destroy, call.get());
    device_.launch_host(handle(), HostCall::run, call.release());
  } else {
    device_.launch_host(handle(), HostCall::run_once, call.get());
    (void)call.release(); // NOLINT(bugprone-unused-return-value): run_once deletes it
  }
}

void Stream::require_no_capture(const char *what) const {
  require_usable();
  if (capture_state() != Capture::none)
    fail(GOV_ERROR_CAPTURING, "%s would break the stream's capture; end that first", what);
}

Epoch Stream::mark() {
  require_no_capture("a completion");
  return timeline_->mark();
}

bool Stream::has_reached(Epoch completion) {
  process::require_device_access();
  Timeline &timeline = *timeline_;
  if (completion > std::max(timeline.requested(), timeline.completed()))
    fail(GOV_ERROR_INVALID_ARGUMENT, "%" PRIu64 " is not a completion of this stream", completion);
  if (!timeline.reached(completion))
    timeline.advance();
  if (device_.is_lost())
    device_.require_alive();
  return timeline.reached(completion);
}

void Stream::wait(Epoch completion, uint64_t timeout_ns) {
  for (Deadline deadline(timeout_ns); !has_reached(completion);) {
    // A poll hides its failures, so a driver that only fails would hold up the wait for good.
    device_.require_alive();
    if (!deadline.pause())
      fail(GOV_ERROR_TIMEOUT, "the stream has not reached the completion after %" PRIu64 " ns",
           timeout_ns);
  }
}

void Stream::synchronize() {
  require_no_capture("a wait");
  synchronize_uncaptured();
  provider_.collector.note_synchronized(*cache_);
}

void Stream::synchronize_uncaptured() {
  // A capture often comes next, and no fence can be recorded once it has begun.
  cache_->fence_frees();
  device_.synchronize(handle());
}

} // namespace gov
