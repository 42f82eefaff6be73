// A stream is what a gov_stream points to: a stream of the device, its cache and timeline in its
// own provider, and a reference on that provider. Thread-safe.
#pragma once

#include "heap/buffers.hpp"
#include "runtime/guest_caches.hpp"
#include "runtime/requests.hpp"

#include <gov/stream.h>

struct gov_stream {};

namespace gov {

class Stream final : public gov_stream, public DeferredTask, Immovable {
public:
  // The host's object that keeps an imported handle alive.
  struct Keeper {
    void (*release)(void *) = nullptr;
    void *argument = nullptr;
  };

  // How long a handle lives, and whether it can be told from an earlier one with the same number.
  enum class Life : uint8_t { lasting, mortal, nameless };

  static Stream &create(Provider &provider, uint32_t flags);
  static Stream &import(Provider &provider, StreamHandle handle, uint32_t flags, Keeper keeper);
  // A stream for BorrowedStreams, whose own reference does not keep the provider alive.
  static Stream &borrow(Provider &provider, StreamHandle handle, uint32_t flags, Life life);
  // One of the provider's own two streams, which share its count of references.
  explicit Stream(Provider &provider)
      : Stream(provider, Origin::builtin, GOV_STREAM_GUARDS_FREES, {}, Life::lasting) {}
  ~Stream();

  void retain();
  void release();
  bool try_finish() override;

  [[nodiscard]] Provider &provider() const { return provider_; }
  // Its provider, or null if the handle means another stream on each thread and has no warm path.
  [[nodiscard]] const Provider *warm_provider() const { return warm_provider_; }
  [[nodiscard]] Device &device() const { return device_; }
  [[nodiscard]] StreamHandle handle() const { return info_.handle; }
  [[nodiscard]] bool is_per_thread() const { return info_.import.per_thread; }
  // It stands for whatever streams have had its handle, so none may reuse its frees.
  [[nodiscard]] bool is_nameless() const { return life_ == Life::nameless; }
  [[nodiscard]] Timeline &timeline() const { return *timeline_; }
  // A free must ask the timeline instead, which never touches a mortal handle.
  [[nodiscard]] Capture capture_state() const {
    return info_.is_mortal ? device_.capture_state(handle()) : timeline_->capture_state();
  }

  [[nodiscard]] Cache &cache() const { return *cache_; }
  // Its cache in any provider of its device.
  Cache &cache_in(Provider &provider);
  // The same, with the graph that it is capturing, for an allocation.
  User asker_in(Provider &provider);

  void require_device(const Device &of_provider) const;
  // Throws unless this thread may queue work on it.
  void require_usable() const;
  // Throws if it is capturing, since `what` would break the capture.
  void require_no_capture(const char *what) const;

  // Call it before anything outside gov could make the stream part of a capture.
  void allow_captures() const noexcept;

  void join(Stream &behind);
  void launch_host(HostFunction function, void *argument);
  void synchronize();
  void synchronize_uncaptured();

  Epoch mark();
  bool has_reached(Epoch completion);
  void wait(Epoch completion, uint64_t timeout_ns);

private:
  enum class Origin : uint8_t { builtin, created, imported, borrowed };

  Stream(Provider &provider, Origin origin, uint32_t flags, StreamHandle imported, Life life);

  [[nodiscard]] bool is_foreign() const { return origin_ >= Origin::imported; }

  Provider &provider_;
  const Provider *warm_provider_ = nullptr;
  Cache *cache_ = nullptr;
  Timeline *timeline_ = nullptr;
  Device &device_;
  StreamInfo info_;
  Origin origin_;
  Life life_;
  Keeper keeper_;
  GuestCaches guest_caches_;

  alignas(cache_line) std::atomic<uint32_t> references_{1};
  Mutex join_mutex_{Rank::join};
  std::optional<EventHandle> join_event_;
};

} // namespace gov
