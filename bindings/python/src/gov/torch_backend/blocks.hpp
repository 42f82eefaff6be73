// Allocates and frees PyTorch's blocks, and tells all who watch: the ledger, the history, the
// profiler, the CUDA sanitizer and the observers of refusals. Thread-safe. None of the back end's
// locks is held during an allocation from gov, or while an observer runs.
#pragma once

#include "gpu.hpp"
#include "history.hpp"
#include "ledger.hpp"

#include <c10/core/impl/GPUTrace.h>

namespace gov_torch {

class Blocks {
public:
  explicit Blocks(Gpus &gpus) : gpus_(gpus) {}

  // `bytes` is not 0, and the destination is not foreign. An address needs a pool.
  void *allocate(Gpu &gpu, size_t bytes, Stream stream, const Destination &to,
                 gov_address address = 0) {
    Block block{{{}, stream.handle, to.id, nullptr}, std::move(stream), {}};
    if (history.is_wanted()) [[unlikely]]
      block.facts.context = history.gather(caching::RecordContext::STATE);
    gov_error error;
    if (gpu.try_allocate(bytes, block.stream, to.pool.get(), address, block.facts.buffer, error) !=
        GOV_OK) [[unlikely]]
      try_harder(gpu, bytes, block, to.pool.get(), address, error);
    void *pointer = as_pointer(block.facts.buffer.address);
    if (history.is_wanted()) [[unlikely]]
      record(Event::ALLOC, block.facts, block.facts.context);
    ledger.add(std::move(block));
    tell_profiler(gpu, pointer, static_cast<int64_t>(block_size(bytes)));
    if (const auto *tracer = c10::impl::GPUTrace::get_trace()) [[unlikely]]
      (*tracer)->trace_gpu_memory_allocation(c10::kCUDA, as_address(pointer));
    return pointer;
  }

  // Returns false if the address is not that of one of gov's blocks.
  bool free(void *pointer) {
    const std::optional<Block> block = ledger.take(pointer);
    if (!block)
      return false;
    const BlockFacts &facts = block->facts;
    if (const auto *tracer = c10::impl::GPUTrace::get_trace()) [[unlikely]]
      (*tracer)->trace_gpu_memory_deallocation(c10::kCUDA, as_address(pointer));
    if (history.is_wanted()) [[unlikely]] {
      const Context context = history.gather(caching::RecordContext::ALL);
      record(Event::FREE_REQUESTED, facts, context ? context : facts.context);
    }
    Gpu &gpu = gpus_.open(facts.device());
    if (block->far_uses.empty() || await_far_uses(gpu, *block))
      free_buffer(gpu.provider, facts.buffer, block->stream.stream);
    tell_profiler(gpu, pointer, -static_cast<int64_t>(block_size(facts.buffer.bytes)));
    return true;
  }

  void record(Event::Action action, const BlockFacts &block, Context context) {
    history.record(action, block.device(), block.buffer.address, block.buffer.bytes, block.handle,
                   block.pool, std::move(context));
  }

  void attach(caching::OutOfMemoryObserver observer) {
    const std::scoped_lock lock(mutex_);
    observers_.push_back(std::move(observer));
  }

  Ledger ledger;
  History history;

private:
  size_t allocated_bytes(const Gpu &gpu) {
    return ledger.with_counters(gpu.index, [](Counters &all) { return all.allocated_bytes(); });
  }

  void tell_profiler(const Gpu &gpu, void *pointer, int64_t change) {
    if (!c10::memoryProfilingEnabled()) [[likely]]
      return;
    gov_stats stats{};
    stats.struct_size = sizeof stats;
    // This fails in a forked child, and a free must not throw.
    (void)gov_provider_stats(gpu.provider, &stats, nullptr);
    c10::reportMemoryUsageToProfiler(pointer, change, allocated_bytes(gpu), stats.committed_bytes,
                                     {c10::kCUDA, gpu.index});
  }

  // Returns false if the block can never be freed, as when another GPU's graph has used it.
  [[gnu::noinline]] static bool await_far_uses(const Gpu &gpu, const Block &block) noexcept try {
    return std::ranges::all_of(block.far_uses, [&](c10::cuda::CUDAStream far) {
      gov_stream *near = stand_in_for(far, gpu.provider);
      if (near)
        call(gov_provider_record_use, gpu.provider, &block.facts.buffer, near);
      return near != nullptr;
    });
  } catch (const std::exception &) {
    return false; // CUDA has failed or has been shut down
  }

  // PyTorch registers these to free the tensors that other processes have finished with.
  static bool run_free_callbacks() {
    bool has_freed = false;
    for (const std::string &name : c10::FreeCudaMemoryCallbacksRegistry()->Keys())
      has_freed |= c10::FreeCudaMemoryCallbacksRegistry()->Create(name)->Execute();
    return has_freed;
  }

  // After a failure, it tries what only PyTorch's side can, and throws if that does not help.
  [[gnu::noinline]] void try_harder(Gpu &gpu, size_t bytes, Block &block, gov_pool *pool,
                                    gov_address address, gov_error &error) {
    const auto attempt = [&](gov_pool *from) {
      return gpu.try_allocate(bytes, block.stream, from, address, block.facts.buffer, error) ==
             GOV_OK;
    };
    // gov takes an absurd size for a mistake. To PyTorch's programs it is one more refusal.
    const bool is_absurd = error.status == GOV_ERROR_INVALID_ARGUMENT && address == 0 &&
                           bytes > gpu.device_memory().total;
    if (is_shortage(error.status) || error.status == GOV_ERROR_BUSY) {
      ledger.with_counters(gpu.index, [](Counters &all) { all.note_retry(); });
      const bool has_freed = run_free_callbacks();
      if ((gpu.wait_for_frees() || has_freed) && attempt(pool))
        return;
    }
    if (is_shortage(error.status) && !pool) {
      for (const Destination &lender : gpu.pools.list(true)) {
        if (attempt(lender.pool.get())) {
          block.facts.pool = lender.id;
          return;
        }
      }
    }
    TORCH_CHECK(is_absurd || is_shortage(error.status), describe(error));
    refuse(gpu, bytes, block.facts, error);
  }

  [[noreturn]] void refuse(Gpu &gpu, size_t bytes, const BlockFacts &asked,
                           const gov_error &error) {
    const MemoryInfo device = gpu.device_memory();
    const gov_stats stats = stats_of(gpu.provider);
    ledger.with_counters(gpu.index, [](Counters &all) { all.note_refusal(); });
    history.record(Event::OOM, gpu.index, device.free, bytes, asked.handle, asked.pool,
                   asked.context);
    c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(bytes), allocated_bytes(gpu),
                                     stats.committed_bytes, {c10::kCUDA, gpu.index});
    std::unique_lock lock(mutex_);
    const std::vector<caching::OutOfMemoryObserver> observers = observers_;
    lock.unlock();
    for (const caching::OutOfMemoryObserver &observer : observers)
      observer(gpu.index, bytes, stats.limit_bytes != 0 ? stats.limit_bytes : device.total,
               device.free);
    // Libraries that retry with a smaller batch look for PyTorch's own opening words.
    using c10::CachingAllocator::format_size;
    constexpr size_t exbibyte = size_t{1} << 60;
    TORCH_CHECK_WITH(OutOfMemoryError, false, "CUDA out of memory. Tried to allocate ",
                     bytes < exbibyte ? format_size(bytes) : "more than 1EB memory", ". GPU ",
                     int{gpu.index}, " has a total capacity of ", format_size(device.total),
                     " of which ", format_size(device.free), " is free. ", describe(error));
  }

  Gpus &gpus_;
  std::mutex mutex_;
  std::vector<caching::OutOfMemoryObserver> observers_;
};

} // namespace gov_torch
