// Keeps injection out while a first allocation is in flight, and for good once one has succeeded.
// It also shows a close that an injected allocator is in use.
#pragma once

#include "provider/provider.hpp"

namespace gov {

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

} // namespace gov
