// A provider's regions. One mutex guards them all, since they share pages. It is held over driver
// calls, and comes after the provider's mutex and before any lane's.
#pragma once

#include "memory/extent.hpp"
#include "os/process.hpp"
#include "provider/release_queue.hpp"

#include <condition_variable>
#include <map>

namespace gov {

class Provider;
class Region;

class Regions : Immovable {
public:
  struct Found {
    bool covered = false;
    const Block *block = nullptr; // may be stale
  };

  explicit Regions(Provider &provider) : provider_(provider) {}

  Found find(uint64_t address);
  // Pages that shrinking has yet to take away.
  Backlog backlog();
  void add_pending(PendingFrees &sum, uint64_t earlier_than_ns);
  // How many shrinks have been carried out.
  [[nodiscard]] uint64_t retired() const { return retired_; }
  [[nodiscard]] uint64_t next_ticket() const { return tickets_; }
  void each_retiring(
      const std::function<void(const WaitList &, uint64_t bytes, uint64_t since_ns)> &visit);
  void each_mapped(const std::function<void(Range, gov_tag)> &visit);

  // The worker's job. True if more is to come.
  bool retire();
  void grant(Access access);
  // Waits for the host's running callbacks, and calls no more.
  void silence();
  [[nodiscard]] bool is_in_callback() const { return process::CallbackScope::inside(this); }

  // For sleep. While they are paused, none loses pages or ends.
  void pause();
  void resume() noexcept;
  // Saves each page that was made under a kept tag, or is in a region that has one. `copy_out`
  // gives where it has put a page's contents.
  void save(const std::vector<bool> &kept_tags, const std::function<uint64_t(Range)> &copy_out);
  void give_notices();
  void vacate() noexcept;
  uint64_t bytes_to_restore();
  bool restore(Credit &credit, const Extent::Filled &filled);
  // Once the contents are back.
  void protect();

private:
  friend class Region;

  void wait_for_notice(std::unique_lock<std::mutex> &lock, const Region *of);
  bool retire(std::unique_lock<std::mutex> &lock, Region &region);
  void finish(std::unique_lock<std::mutex> &lock, Region &region);
  template <class Callback>
  void call_host(std::unique_lock<std::mutex> &lock, Callback callback);
  template <class Visit>
  void each_sleeper(Visit visit);

  Provider &provider_;
  std::atomic<size_t> count_{0};
  std::atomic<uint64_t> tickets_{0};
  std::atomic<uint64_t> retired_{0};
  SpinLock index_lock_; // by_address_ changes under both locks
  std::map<uint64_t, Region *> by_address_;

  std::mutex mutex_;
  std::condition_variable noticed_;
  const Region *noticing_ = nullptr; // by the worker, with the mutex let go
  unsigned running_callbacks_ = 0;
  uint64_t finishing_ticket_ = UINT64_MAX;
  Access access_;
  bool paused_ = false;
  bool silenced_ = false;
};

} // namespace gov
