// Keeps small records for reuse, so that a warm call allocates nothing. A record stays valid memory
// until the recycler ends, so a stale pointer to one can be read and then checked. Thread-safe.
#pragma once

#include "base/scope.hpp"
#include "os/lock.hpp"

#include <forward_list>

namespace gov {

// Spare records are linked through T::link. take() gives one as it was left.
template <class T>
class Recycler : Immovable {
public:
  T *take() {
    const std::scoped_lock lock(lock_);
    if (!spare_)
      for (T &record : chunks_.emplace_front())
        record.link = std::exchange(spare_, &record);
    return std::exchange(spare_, spare_->link);
  }

  void give(T *record) {
    const std::scoped_lock lock(lock_);
    record->link = std::exchange(spare_, record);
  }

private:
  SpinLock lock_{Rank::records};
  T *spare_ = nullptr;
  std::forward_list<std::array<T, 16>> chunks_;
};

} // namespace gov
