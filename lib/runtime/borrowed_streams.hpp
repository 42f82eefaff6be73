// A provider's streams for raw handles, which a host is lent and cannot keep alive.
//
// The driver gives a destroyed stream's handle to a later one, so streams are told apart by their
// ids. When a handle turns up with a new id, the earlier stream is known to be dead and is dropped.
// So is the per-thread stream of a thread that has ended. The table therefore has about as many
// entries as there have ever been streams at one time.
//
// Thread-safe. The mutex guards the table, and is held while the driver is asked about a handle.
#pragma once

#include "budget/reclaimer.hpp"
#include "runtime/stream.hpp"

#include <map>

namespace gov {

class BorrowedStreams : Immovable {
public:
  explicit BorrowedStreams(Provider &provider) : provider_(provider) {}

  // Returns a new reference.
  Stream &borrow(StreamHandle handle, uint32_t flags);

private:
  struct Slot {
    StreamHandle handle{};
    ImportedStream kind;
    pid_t thread = 0; // the one that made the slot
    std::unique_ptr<Stream> lasting;
    std::unique_ptr<Stream> mortal;
    uint64_t id = 0; // of the mortal one
    // To ask a capturing stream for its id would break the capture, so this one stands in.
    std::unique_ptr<Stream> nameless;
  };

  // These four hold the mutex.
  Slot &slot_of(StreamHandle handle);
  Stream &mortal_stream(Slot &slot);
  void drop(std::unique_ptr<Stream> &dead);
  void drop_ended_threads();

  uint64_t reclaim();

  Provider &provider_;
  Mutex mutex_{Rank::borrowed_streams};
  // The key's second part is the thread whose stream a per-thread handle means, or else 0.
  std::map<std::pair<StreamHandle, uint64_t>, Slot> slots_;
  bool has_dropped_ = false;           // since the dead streams were last counted
  std::optional<Reclaimer> reclaimer_; // from the first mortal stream on
};

} // namespace gov
