// Finds or makes the stream for a handle. A dead stream is released after the mutex is let go.
#include "runtime/borrowed_streams.hpp"

#include "runtime/provider.hpp"

namespace gov {

BorrowedStreams::Slot &BorrowedStreams::slot_of(StreamHandle handle) {
  for (const uint64_t thread : {uint64_t{0}, StreamInfo::this_thread()})
    if (const auto found = slots_.find({handle, thread}); found != slots_.end())
      return found->second;
  const ImportedStream kind = provider_.device.import_stream(handle);
  provider_.device.drop_stream(handle, false);
  Slot &slot = slots_[{handle, kind.per_thread ? StreamInfo::this_thread() : 0}];
  slot.kind = kind;
  return slot;
}

Stream &BorrowedStreams::mortal_stream(Slot &slot, StreamHandle handle, Ref<Stream> &dead) {
  if (!reclaimer_) {
    // It is asked first, since nobody wants this memory any more.
    const auto ask = [](void *self, uint64_t) {
      return static_cast<BorrowedStreams *>(self)->reclaim();
    };
    reclaimer_.emplace(provider_.budget, "the frees of borrowed streams", INT32_MAX, ask, this);
  }
  Device &device = provider_.device;
  const std::optional<uint64_t> id =
      device.capture_state(handle) == Capture::none ? device.stream_id(handle) : std::nullopt;
  if (!id) {
    if (!slot.nameless)
      slot.nameless.reset(&Stream::borrow(provider_, handle, 0, Stream::Life::nameless));
    provider_.timelines.look_for_capture(slot.nameless->timeline());
    return *slot.nameless;
  }
  if (!slot.mortal || slot.id != *id) {
    Stream &fresh = Stream::borrow(provider_, handle, 0, Stream::Life::mortal);
    // The table's reference becomes one like a host's, which includes one to the provider.
    if (slot.mortal)
      provider_.retain();
    dead.reset(slot.mortal.release());
    slot.mortal.reset(&fresh);
    slot.id = *id;
  }
  slot.mortal->timeline().fence_alive();
  return *slot.mortal;
}

Stream &BorrowedStreams::borrow(StreamHandle handle, uint32_t flags) {
  Ref<Stream> dead;
  const std::scoped_lock lock(mutex_);
  Slot &slot = slot_of(handle);
  // A thread's own stream ends with that thread, and the legacy stream cannot be captured.
  const bool is_lasting = slot.kind.permanent || (flags & GOV_STREAM_LASTING) != 0;
  if (!slot.lasting && is_lasting && !slot.kind.per_thread) {
    const uint32_t own =
        slot.kind.permanent ? (flags & GOV_STREAM_GUARDS_FREES) | GOV_STREAM_NO_CAPTURE : flags;
    slot.lasting.reset(&Stream::borrow(provider_, handle, own, Stream::Life::lasting));
  }
  if (!slot.lasting && !is_lasting && flags != 0)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "`flags` is %#x, but a handle that may be destroyed takes none; add GOV_STREAM_LASTING if "
         "it never is",
         flags);
  Stream &stream = slot.lasting ? *slot.lasting : mortal_stream(slot, handle, dead);
  stream.retain();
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
