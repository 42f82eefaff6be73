// A host's gov_allocator_vtable as a back end. Each allocation is one call of its `allocate`, and
// each free is one call of its `deallocate`, which the worker makes once the streams have passed.
// The bytes are charged to the provider's budget.
//
// Thread-safe. No lock is held during a callback.
#pragma once

#include "backend/backend.hpp"
#include "observe/failure_callback.hpp"
#include "os/callback_gate.hpp"

#include <gov/allocator.h>

#include <map>

namespace gov {

struct Allocator {
  gov_allocator_vtable table{};
  void *self = nullptr;
};

// What an injected allocator works with.
struct InjectedParts {
  Device &device;
  PageSource &source;
  Account &account;
  BlockRecords &records;
  const Buffers &buffers;
  const ReleaseQueue &queue;
  CallbackGate &callbacks;
  FailureCallback &failures;
};

class InjectedBackend final : public Backend, InjectedParts {
public:
  // Throws unless the allocator is for the provider's device. It is not destroyed in that case.
  static std::unique_ptr<Backend> create(const InjectedParts &parts, const Allocator &allocator);
  // The back end of the setting `isolate`. Each buffer is an allocation of the platform's own.
  static std::unique_ptr<Backend> create_isolating(const InjectedParts &parts);

  Block *allocate(uint64_t bytes, uint64_t align, Cache &cache, Claim &claim) override;
  Outcome carry_out(Release &release) noexcept override;
  std::optional<gov_buffer> find(uint64_t address) override;
  void grant(uint64_t peers) override;
  void shut_down() noexcept override;
  void validate(Census &census) override;

private:
  // Several empty blocks can have one address, so the block is a part of the key.
  using AlignmentOf = std::map<std::pair<uint64_t, Block *>, uint64_t>;

  InjectedBackend(const InjectedParts &parts, const Allocator &allocator, bool isolates)
      : Backend({.isolates = isolates}, true), InjectedParts(parts), allocator_(allocator) {}

  template <class Action>
  void while_open(Action action);
  Block *try_allocate(uint64_t bytes, uint64_t align);
  gov_address take(uint64_t bytes, uint64_t align);
  void give_back(gov_address address, uint64_t bytes, uint64_t align);
  Shortage shortage_of(uint64_t bytes);

  const Allocator allocator_;
  SpinLock lock_{Rank::index};
  AlignmentOf served_;
  bool has_reported_loss_ = false; // the worker's own
};

} // namespace gov
