// PyTorch's pinned host memory, from one pinned provider. Thread-safe.
#pragma once

#include "counters.hpp"
#include "streams.hpp"

#include <ATen/core/CachingHostAllocator.h>

#include <map>
#include <optional>

namespace gov_torch {

class PinnedAllocator final : public at::HostAllocator {
public:
  // It is never destroyed, since tensors die during the interpreter's exit.
  static PinnedAllocator &instance() {
    static auto *const only = new PinnedAllocator;
    return *only;
  }

  c10::DataPtr allocate(size_t bytes) override {
    gov_buffer buffer{};
    if (bytes != 0) {
      call(gov_provider_allocate, open(), bytes, alignment, nullptr, gov_tag{0}, &buffer);
      const std::scoped_lock lock(mutex_);
      buffers_.increase(1);
      bytes_.increase(bytes);
    }
    return {as_pointer(buffer.address), as_pointer(buffer.address), raw_deleter(), c10::kCPU};
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override {
    return [](void *pointer) { instance().free(pointer); };
  }

  void copy_data(void *to, const void *from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  // PyTorch calls this after it has queued a copy, for any host memory.
  bool record_event(void *pointer, void * /*context*/, c10::Stream used_on) override {
    const std::optional<gov_buffer> buffer = find(pointer);
    if (!buffer)
      return false;
    const c10::cuda::CUDAStream stream(used_on);
    // Every free waits for the copy stream. A buffer that another GPU's graph uses is never freed.
    const Stream near = stream.device_index() == device_ ? streams_->of(stream) : Stream{};
    if (near.stream) {
      call(gov_provider_record_use, provider_.load(), &*buffer, near.stream);
    } else if (!stand_in_for(stream, provider_)) {
      const std::scoped_lock lock(mutex_);
      kept_for_graphs_.insert(buffer->id);
    }
    return true;
  }

  void empty_cache() override {
    if (provider_)
      give_back(provider_, is_capturing() ? 0 : GOV_DEFAULT_TIMEOUT_NS);
  }

  at::HostStats get_stats() override {
    const gov_stats now = stats_of(provider_);
    const std::scoped_lock lock(mutex_);
    at::HostStats stats;
#if GOV_TORCH >= 210
    stats.active_requests = buffers_;
    stats.active_bytes = bytes_;
    stats.allocations = reserved_.pages(now);
    stats.allocated_bytes = reserved_.bytes(now);
#else
    stats.allocation = buffers_;
    stats.allocated_bytes = bytes_;
    stats.segment = reserved_.pages(now);
    stats.reserved_bytes = reserved_.bytes(now);
#endif
    stats.num_host_alloc = reserved_.pages(now).allocated;
    stats.num_host_free = reserved_.pages(now).freed;
    return stats;
  }

  void reset_accumulated_stats() override {
    const gov_stats now = stats_of(provider_);
    const std::scoped_lock lock(mutex_);
    buffers_.reset_accumulated();
    bytes_.reset_accumulated();
    reserved_.reset_accumulated(now);
  }

  void reset_peak_stats() override {
    if (provider_)
      call(gov_provider_reset_peaks, provider_.load());
    const std::scoped_lock lock(mutex_);
    buffers_.reset_peak();
    bytes_.reset_peak();
    reserved_.reset_peak();
  }

  // gov keeps a buffer for any graph that has used it, so pinned memory needs no pools.
#if GOV_TORCH >= 211
  void begin_allocate_to_pool(PoolId /*id*/, std::function<bool(c10::Stream)> /*filter*/) override {
  }
  void end_allocate_to_pool(PoolId /*id*/) override {}
  void release_pool(PoolId id) override { count_users(id, -1); }
#endif

  // A HostMemPool only has its users counted. Its memory comes from the same provider.
#if GOV_TORCH >= 216
  void create_pool(PoolId id) override {
    const std::scoped_lock lock(mutex_);
    pool_users_[id] = 1;
  }
  void begin_allocate_current_thread_to_pool(PoolId id) override {
    TORCH_CHECK(retain_pool(id), "there is no HostMemPool (", id.first, ", ", id.second, ")");
  }
  void end_allocate_current_thread_to_pool(PoolId id) override { release_pool(id); }
  bool retain_pool(PoolId id) override { return count_users(id, 1) != 0; }
  int get_pool_use_count(PoolId id) override { return count_users(id, 0); }
  bool is_host_mem_pool(PoolId id) override { return count_users(id, 0) != 0; }
#endif

  // The device allocator says whether any capture could be under way.
  std::function<bool()> is_capturing;

private:
  // Returns the count after the change, or 0 if the id is no HostMemPool's.
  int count_users(PoolId id, int change) {
    const std::scoped_lock lock(mutex_);
    const auto found = pool_users_.find(id);
    if (found == pool_users_.end())
      return 0;
    const int users = found->second += change;
    if (users == 0)
      pool_users_.erase(found);
    return users;
  }

  // A thread that only pins memory may never have chosen a GPU, and must start no further one.
  gov_provider *open() {
    if (provider_)
      return provider_;
    const std::scoped_lock lock(mutex_);
    if (!provider_) {
      device_ = c10::cuda::getDeviceIndexWithPrimaryContext().value_or(c10::cuda::current_device());
      const gov_provider_options options{sizeof options,
                                         GOV_PROVIDER_PINNED,
                                         {GOV_DEVICE_CUDA, static_cast<uint32_t>(device_)},
                                         0,
                                         nullptr,
                                         "PyTorch's pinned memory"};
      gov_provider *made = nullptr;
      call(gov_provider_create, &options, &made);
      streams_ = std::make_unique<Streams>(made, 0);
      provider_ = made;
    }
    return provider_;
  }

  // In a forked child and after gov's exit it finds nothing, and a free then has nothing to do.
  std::optional<gov_buffer> find(const void *pointer) const {
    gov_buffer buffer;
    gov_provider *owner = nullptr;
    const bool is_found = gov_buffer_find(as_address(pointer), &buffer, &owner, nullptr) == GOV_OK;
    return is_found && owner == provider_ ? std::optional(buffer) : std::nullopt;
  }

  void free(void *pointer) {
    const std::optional<gov_buffer> buffer = find(pointer);
    if (!buffer)
      return;
    std::unique_lock lock(mutex_);
    buffers_.decrease(1);
    bytes_.decrease(buffer->bytes);
    const bool is_kept = kept_for_graphs_.erase(buffer->id) != 0;
    lock.unlock();
    if (!is_kept)
      free_buffer(provider_, *buffer, nullptr);
  }

  // `device_` and `streams_` are set before the provider is.
  std::atomic<gov_provider *> provider_{nullptr};
  DeviceIndex device_ = 0;
  std::unique_ptr<Streams> streams_;

  std::mutex mutex_;
  Stat buffers_;
  Stat bytes_;
  ReservedCounters reserved_;
  std::unordered_set<uint64_t> kept_for_graphs_;
  std::map<PoolId, int> pool_users_;
};

} // namespace gov_torch
