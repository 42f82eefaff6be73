// The adapter for a host's gov_allocator_vtable: one callback for each allocation and each release,
// with the bytes charged to the budget. Thread-safe; no lock is held during a callback.
#pragma once

#include "budget/account.hpp"
#include "memory/block_pool.hpp"

#include <gov/allocator.h>

#include <condition_variable>
#include <set>

namespace gov {

class Injected : Immovable {
public:
  struct Allocator {
    gov_allocator_vtable table{};
    void *self = nullptr;
  };

  Injected(Device &device, Account &account, BlockPool &pool)
      : device_(device), account_(account), pool_(pool) {}

  [[nodiscard]] bool is_installed() const { return installed_; }
  [[nodiscard]] bool is_in_callback() const;

  // The allocator of the setting `isolate`: each block is an allocation of the platform's own.
  [[nodiscard]] Allocator isolating() const;
  [[nodiscard]] bool is_isolating() const { return isolating_; }

  // Asks an allocator for its device, and throws unless that is ours.
  void check_device(const Allocator &allocator);
  // While nothing has been allocated. Returns the one before, for destroy(). An empty one is none.
  Allocator install(const Allocator &allocator);
  void destroy(const Allocator &allocator) noexcept;
  // Waits for running callbacks and destroys the allocator. Later releases are quarantined.
  void shut_down() noexcept;

  // Null if the budget refuses.
  Block *allocate(uint64_t bytes, uint64_t align);
  // Hands a held block back. Throws if it had to be quarantined.
  void release(Block *block);

  // The block that held an address a moment ago, or null.
  Block *find(uint64_t address);

private:
  class Call;
  using Entry = std::pair<uint64_t, Block *>;

  template <class Callback>
  gov_error invoke(const char *name, Callback callback) noexcept;
  void give_back(gov_address address, uint64_t bytes, uint64_t align);

  Device &device_;
  Account &account_;
  BlockPool &pool_;
  std::atomic<bool> installed_{false};
  std::atomic<bool> isolating_{false};

  std::mutex mutex_;
  std::condition_variable calls_ended_;
  Allocator allocator_;
  uint32_t running_calls_ = 0;
  bool shut_down_ = false;
  std::set<Entry> by_address_;
};

} // namespace gov
