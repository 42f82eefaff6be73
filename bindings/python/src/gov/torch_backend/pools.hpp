// PyTorch's private pools on one GPU, and the routes that send allocations to them. A route lasts
// from beginAllocateToPool to endAllocateToPool. Every capture of PyTorch's lies within one, so a
// route is also what announces a capture to gov. Conditional nodes and some programs end a
// capture's route and begin another, and the announcement lasts through that gap.
//
// A MemPool with an allocator of its own must get its memory from that allocator. Such a pool is
// called foreign, and is left to PyTorch's stock allocator. Thread-safe.
#pragma once

#include "common.hpp"

#include <climits>
#include <map>
#include <thread>

namespace gov_torch {

// Where one allocation goes. A foreign pool has an id but no gov_pool.
struct Destination {
  [[nodiscard]] bool is_foreign() const { return id != no_pool && !pool; }

  PoolId id = no_pool;
  std::shared_ptr<gov_pool> pool;
};

class Pools {
public:
  using Filter = std::function<bool(cudaStream_t)>;

  Pools(gov_provider *provider, DeviceIndex device, caching::CUDAAllocator *stock)
      : provider_(provider), device_(device), stock_(stock) {}

  // Adds a user, and makes the pool if it is new. Returns true if the pool is foreign.
  bool retain(PoolId id, bool has_own_allocator) {
    const std::scoped_lock lock(mutex_);
    return !add_user(id, has_own_allocator).pool;
  }

  void release(PoolId id) {
    std::unique_lock lock(mutex_);
    const auto found = pools_.find(id);
    TORCH_CHECK(found != pools_.end(), "there is no memory pool (", id.first, ", ", id.second, ")");
    const std::shared_ptr<gov_pool> pool = found->second.pool;
    if (--found->second.users == 0) {
      pools_.erase(found);
      has_released_ = true;
    }
    lock.unlock();
    if (!pool)
      stock_->releasePool(device_, id);
  }

  int users(PoolId id) {
    const std::scoped_lock lock(mutex_);
    const auto found = pools_.find(id);
    return found == pools_.end() ? 0 : found->second.users;
  }

  Destination find(PoolId id) {
    const std::scoped_lock lock(mutex_);
    const auto found = pools_.find(id);
    return found == pools_.end() ? Destination{} : Destination{id, found->second.pool};
  }

  void begin_route(PoolId id, Filter filter) {
    const std::scoped_lock lock(mutex_);
    TORCH_CHECK(std::ranges::find(routes_, id, &Route::id) == routes_.end(),
                "beginAllocateToPool: already recording to mempool_id");
    const Pool &pool = add_user(id, false);
    announce(true);
    if (!pool.pool)
      stock_->beginAllocateToPool(device_, id, filter);
    routes_.push_back({id, pool.pool, std::move(filter), std::this_thread::get_id()});
    route_count_ = routes_.size();
  }

  // The route may be gone already, if its capture failed.
  void end_route(PoolId id) {
    end_newest([&](const Route &route) { return route.id == id; });
  }
  void end_own_newest_route() { end_newest(is_own); }
  int own_routes() {
    const std::scoped_lock lock(mutex_);
    return static_cast<int>(std::ranges::count_if(routes_, is_own));
  }

  bool may_be_capturing() {
    const std::scoped_lock lock(mutex_);
    end_spent_announcement();
    return is_announced_;
  }

  // The newest route that wants the stream decides.
  Destination route(cudaStream_t stream) {
    if (route_count_ == 0)
      return {};
    const std::scoped_lock lock(mutex_);
    for (auto route = routes_.rbegin(); route != routes_.rend(); ++route)
      if (route->filter(stream))
        return {route->id, route->pool};
    return {};
  }

  // A lender's free memory serves ordinary allocations that would otherwise be refused.
  void set_lends(PoolId id, bool lends) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = pools_.find(id); found != pools_.end())
      found->second.lends = lends;
  }

  // The pools that are gov's, or only the lenders among them.
  std::vector<Destination> list(bool only_lenders) {
    std::vector<Destination> listed;
    const std::scoped_lock lock(mutex_);
    for (const auto &[id, pool] : pools_)
      if (pool.pool && (pool.lends || !only_lenders))
        listed.push_back({id, pool.pool});
    return listed;
  }

  // Whether a pool has lost its last user since this was last asked.
  bool take_has_released() { return has_released_.exchange(false); }

private:
  struct Pool {
    std::shared_ptr<gov_pool> pool;
    int users = 0;
    bool lends = false;
  };
  struct Route {
    PoolId id;
    std::shared_ptr<gov_pool> pool;
    Filter filter;
    std::thread::id thread;
  };

  // An empty pool of the stock allocator's, which takes no allocation. It is kept for good, because
  // that allocator refuses to use a pool again that has lost its last user.
  static constexpr PoolId empty_pool{ULLONG_MAX, ULLONG_MAX};

  static bool never(cudaStream_t /*stream*/) { return false; }
  static bool is_own(const Route &route) { return route.thread == std::this_thread::get_id(); }

  Pool &add_user(PoolId id, bool has_own_allocator) {
    auto found = pools_.find(id);
    if (found == pools_.end()) {
      Pool made;
      if (gov_pool *pool = nullptr; !has_own_allocator) {
        call(gov_pool_create, provider_, &pool);
        made.pool.reset(pool, gov_pool_release);
      }
      found = pools_.emplace(id, std::move(made)).first;
      if (has_own_allocator && !has_foreign_) {
        stock_->createOrIncrefPool(device_, empty_pool, nullptr);
        has_foreign_ = true;
        if (is_announced_)
          announce_to_stock(true);
      }
    }
    ++found->second.users;
    return found->second;
  }

  // One announcement covers all routes. The caller holds the mutex.
  void announce(bool is_on) {
    if (is_on == is_announced_)
      return;
    call(is_on ? gov_provider_begin_capture : gov_provider_end_capture, provider_);
    is_announced_ = is_on;
    if (has_foreign_)
      announce_to_stock(is_on);
  }

  // Once the stock allocator has memory, it must know of captures too, or it would poll in them.
  void announce_to_stock(bool is_on) {
    if (is_on)
      return stock_->beginAllocateToPool(device_, empty_pool, never);
    stock_->endAllocateToPool(device_, empty_pool);
    stock_->releasePool(device_, empty_pool);
  }

  // Only the thread that ended the last route can see whether its capture goes on.
  void end_spent_announcement() {
    if (is_announced_ && routes_.empty() && last_to_end_ == std::this_thread::get_id() &&
        !is_current_stream_capturing())
      announce(false);
  }

  [[nodiscard]] bool is_current_stream_capturing() const {
    cudaStream_t stream = c10::cuda::getCurrentCUDAStream(device_);
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    if (stream && cudaStreamIsCapturing(stream, &status) != cudaSuccess)
      (void)cudaGetLastError();
    return status != cudaStreamCaptureStatusNone;
  }

  void end_newest(auto matches) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(routes_.rbegin(), routes_.rend(), matches);
    if (found == routes_.rend())
      return;
    const Route route = std::move(*found);
    routes_.erase(std::next(found).base());
    route_count_ = routes_.size();
    if (!route.pool)
      stock_->endAllocateToPool(device_, route.id);
    last_to_end_ = std::this_thread::get_id();
    end_spent_announcement();
  }

  gov_provider *provider_;
  DeviceIndex device_;
  caching::CUDAAllocator *stock_;
  std::atomic<size_t> route_count_{0};
  std::atomic<bool> has_released_{false};
  std::mutex mutex_;
  std::map<PoolId, Pool> pools_;
  std::vector<Route> routes_; // oldest first
  bool has_foreign_ = false;
  bool is_announced_ = false;
  std::thread::id last_to_end_;
};

} // namespace gov_torch
