// This file has the stager's slots and the loops that its threads run. A caller holds the stager's
// mutex for a whole copy, and the threads share only the list of pieces.
#include "transfer/stager.hpp"

#include "os/thread_pool.hpp"
#include "policy/copies.hpp"

#include <cstring>
#include <map>
#include <numeric>

namespace gov {
namespace {

constexpr uint64_t staging_bytes = policy::staging_threads * 2 * policy::staging_slot_bytes;

// Hands out the pieces of some copies, none larger than a slot. Thread-safe.
class Pieces {
public:
  explicit Pieces(std::span<const Copy> copies) : copies_(copies) {}

  std::optional<Copy> next() {
    const std::scoped_lock lock(lock_);
    if (copies_.empty())
      return std::nullopt;
    const Copy &copy = copies_.front();
    const Copy piece{copy.to + done_, copy.from + done_,
                     std::min(policy::staging_slot_bytes, copy.bytes - done_)};
    done_ += piece.bytes;
    if (done_ == copy.bytes) {
      copies_ = copies_.subspan(1);
      done_ = 0;
    }
    return piece;
  }

private:
  SpinLock lock_{Rank::index};
  std::span<const Copy> copies_;
  uint64_t done_ = 0;
};

class Stager : Immovable {
public:
  // Gives the device's stager and its lock, or null if another caller has it.
  static std::pair<Stager *, MutexLock> try_acquire(Device &device) {
    struct All {
      Mutex mutex{Rank::stagers};
      std::map<Device *, Stager> by_device;
    };
    auto &all = immortal<All>();
    const std::scoped_lock lock(all.mutex);
    Stager &stager = all.by_device.try_emplace(&device, device).first->second;
    std::unique_lock turn(stager.turn_, std::try_to_lock);
    return {turn ? &stager : nullptr, std::move(turn)};
  }

  explicit Stager(Device &device) : device_(device) {}

  // Gets the memory, events and threads. Whatever it got before a failure stays for the next try.
  void prepare() {
    if (memory_ == 0) {
      PageSource &source = device_.pinned_pages();
      const auto make = [&] { return source.create(staging_bytes); };
      memory_ = source.map_alone(staging_bytes, make, "staging", PageSource::Afterwards::keep);
    }
    for (EventHandle &event : events_)
      if (event == EventHandle{})
        event = device_.create_event();
    threads_.grow_to(policy::staging_threads);
  }

  void copy(StreamHandle stream, CopyKind kind, std::span<const Copy> copies) {
    // Each thread would otherwise spin behind the stream's earlier work.
    device_.synchronize(stream);
    // The slots must be at rest before the next caller has them.
    const AtScopeEnd drain(
        [&] { best_effort("waiting for staged copies", [&] { device_.synchronize(stream); }); });
    Pieces pieces(copies);
    const auto job = [&](size_t member) {
      if (kind == CopyKind::upload)
        upload(stream, pieces, 2 * member);
      else
        download(stream, pieces, 2 * member);
    };
    threads_.run(std::cref(job)); // by reference, so that a warm copy allocates nothing
  }

private:
  [[nodiscard]] uint64_t address(size_t slot) const {
    return memory_ + slot * policy::staging_slot_bytes;
  }

  // Each thread has two slots, so that the bus works on one while it works on the other.
  void upload(StreamHandle stream, Pieces &pieces, size_t slot) {
    for (; const std::optional<Copy> piece = pieces.next(); slot ^= 1) {
      device_.synchronize(events_[slot]);
      std::memcpy(as_pointer(address(slot)), as_pointer(piece->from), piece->bytes);
      device_.copy(stream, CopyKind::upload, piece->to, address(slot), piece->bytes);
      device_.record(events_[slot], stream);
    }
  }

  // Each turn starts the next piece into one slot, and then copies the piece before it out of the
  // other.
  void download(StreamHandle stream, Pieces &pieces, size_t slot) {
    for (std::optional<Copy> arriving;; slot ^= 1) {
      const std::optional<Copy> piece = pieces.next();
      if (piece) {
        device_.copy(stream, CopyKind::download, address(slot), piece->from, piece->bytes);
        device_.record(events_[slot], stream);
      }
      if (arriving) {
        device_.synchronize(events_[slot ^ 1]);
        std::memcpy(as_pointer(arriving->to), as_pointer(address(slot ^ 1)), arriving->bytes);
      }
      if (!piece)
        return;
      arriving = piece;
    }
  }

  Device &device_;
  Mutex turn_{Rank::stager};
  uint64_t memory_ = 0;
  std::array<EventHandle, 2 * policy::staging_threads> events_{};
  ThreadPool threads_;
};

} // namespace

void copy_pageable(Stream &stream, CopyKind kind, std::span<const Copy> copies) {
  Device &device = stream.device();
  const uint64_t bytes = std::transform_reduce(copies.begin(), copies.end(), uint64_t{0},
                                               std::plus{}, std::mem_fn(&Copy::bytes));
  // Other threads cannot queue work on a per-thread stream, and the host has no bus to feed.
  if (bytes >= policy::smallest_staged_job && !stream.is_per_thread() &&
      device.id().kind != GOV_DEVICE_HOST) {
    const auto acquired = Stager::try_acquire(device);
    if (Stager *stager = acquired.first;
        stager && best_effort("preparing to stage copies", [&] { stager->prepare(); })) {
      stager->copy(stream.handle(), kind, copies);
      return;
    }
  }
  for (const Copy &copy : copies)
    device.copy(stream.handle(), kind, copy.to, copy.from, copy.bytes);
}

} // namespace gov
