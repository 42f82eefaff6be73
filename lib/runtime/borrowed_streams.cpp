// Finds or makes the stream for a handle. The device is drained only with the mutex let go.
#include "runtime/borrowed_streams.hpp"

#include "runtime/provider.hpp"

namespace gov {

// The table's reference becomes one like a host's, which includes one to the provider.
void BorrowedStreams::drop(std::unique_ptr<Stream> &dead) {
  if (!dead)
    return;
  provider_.retain();
  dead.release()->release();
  has_dropped_ = true;
}

void BorrowedStreams::drop_ended_threads() {
  for (auto next = slots_.begin(); next != slots_.end();) {
    const auto at = next++;
    if (Slot &slot = at->second; slot.kind.per_thread && process::has_ended(slot.thread)) {
      drop(slot.mortal);
      drop(slot.nameless);
      slots_.erase(at);
    }
  }
}

BorrowedStreams::Slot &BorrowedStreams::slot_of(StreamHandle handle) {
  auto found = slots_.find({handle, 0});
  if (found == slots_.end())
    found = slots_.find({handle, StreamInfo::this_thread()});
  if (found != slots_.end())
    return found->second;
  const ImportedStream kind = provider_.device.import_stream(handle);
  provider_.device.drop_stream(handle, false);
  // The legacy stream has two handles, which share a slot.
  if (kind.per_thread)
    drop_ended_threads();
  else if (kind.permanent)
    handle = kind.superset;
  const auto [entry, is_new] =
      slots_.try_emplace({handle, kind.per_thread ? StreamInfo::this_thread() : 0});
  Slot &slot = entry->second;
  if (is_new) {
    slot.handle = handle;
    slot.kind = kind;
    slot.thread = process::this_thread();
  }
  return slot;
}

Stream &BorrowedStreams::mortal_stream(Slot &slot) {
  if (!reclaimer_) {
    // It is asked first, since nobody wants this memory any more.
    const auto ask = [](void *self, uint64_t) {
      return static_cast<BorrowedStreams *>(self)->reclaim();
    };
    reclaimer_.emplace(provider_.budget, "the frees of borrowed streams", INT32_MAX, ask, this);
  }
  Device &device = provider_.device;
  const std::optional<uint64_t> id = device.capture_state(slot.handle) == Capture::none
                                         ? device.stream_id(slot.handle)
                                         : std::nullopt;
  if (!id) {
    if (!slot.nameless)
      slot.nameless.reset(&Stream::borrow(provider_, slot.handle, 0, Stream::Life::nameless));
    provider_.timelines.look_for_capture(slot.nameless->timeline());
    return *slot.nameless;
  }
  if (slot.nameless)
    Timelines::forget_capture(slot.nameless->timeline());
  if (!slot.mortal || slot.id != *id) {
    drop(slot.mortal);
    slot.mortal.reset(&Stream::borrow(provider_, slot.handle, 0, Stream::Life::mortal));
    slot.id = *id;
  }
  slot.mortal->timeline().fence_alive();
  return *slot.mortal;
}

Stream &BorrowedStreams::borrow(StreamHandle handle, uint32_t flags) {
  MutexLock lock(mutex_);
  Slot &slot = slot_of(handle);
  // A thread's own stream ends with that thread, and the legacy stream cannot be captured.
  const bool is_lasting = slot.kind.permanent || (flags & GOV_STREAM_LASTING) != 0;
  if (!slot.lasting && is_lasting && !slot.kind.per_thread) {
    const uint32_t own =
        slot.kind.permanent ? (flags & GOV_STREAM_GUARDS_FREES) | GOV_STREAM_NO_CAPTURE : flags;
    slot.lasting.reset(&Stream::borrow(provider_, slot.handle, own, Stream::Life::lasting));
  }
  if (!slot.lasting && !is_lasting && flags != 0)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "`flags` is %#x, but a handle that may be destroyed takes none; add GOV_STREAM_LASTING if "
         "it never is",
         flags);
  Stream &stream = slot.lasting ? *slot.lasting : mortal_stream(slot);
  stream.retain();
  // A nameless stream is capturing, and a drain would break that.
  const bool counts_dead =
      !slot.lasting && !stream.is_nameless() && std::exchange(has_dropped_, false);
  lock.unlock();
  if (counts_dead && provider_.timelines.dead_streams() >= policy::most_dead_streams)
    best_effort("waiting for dead streams", [&] {
      if (provider_.timelines.drain_device())
        provider_.frees.advance();
    });
  return stream;
}

// A drain ends all pending frees, but an injected allocator's are only released by the worker. So
// the answer is what was pending, and it is never 0, which would keep the claim from looking again.
uint64_t BorrowedStreams::reclaim() {
  provider_.frees.advance();
  const uint64_t pending = provider_.collector.count().pending_bytes;
  if (!provider_.timelines.drain_mortal_streams())
    return 0;
  provider_.frees.advance();
  return std::max<uint64_t>(pending, 1);
}

} // namespace gov
