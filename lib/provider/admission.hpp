// Counts an allocation as being in flight. That keeps injection out during a first allocation, and
// shows a close that the provider is in use.
#pragma once

#include "provider/provider.hpp"

namespace gov {

class Provider::Admission : Immovable {
public:
  // The count rises before the flags are read, and a close sets its flag before it reads the count.
  // So one of the two sees the other.
  explicit Admission(Provider &provider) : provider_(provider) {
    ++provider_.admitted_;
    if (provider_.served_ && !provider_.closing_ && !provider_.closed_)
      return;
    --provider_.admitted_;
    const std::scoped_lock lock(provider_.mutex_);
    provider_.require_open();
    ++provider_.admitted_;
  }

  ~Admission() {
    if (served && !provider_.served_) {
      const std::scoped_lock lock(provider_.mutex_);
      provider_.served_ = true;
      provider_.update_warm();
    }
    --provider_.admitted_;
  }

  bool served = false;

private:
  Provider &provider_;
};

} // namespace gov
