// What a gov_stream is: a device's stream, its lane, and a reference on its provider.
#pragma once

#include "memory/lane.hpp"
#include "os/worker.hpp"
#include "provider/guest_lanes.hpp"

#include <gov/stream.h>

#include <memory>

struct gov_stream {};

namespace gov {

class Provider;

class Stream final : public gov_stream, public DeferredTask, Immovable {
public:
  struct Owner {
    void (*release)(void *) = nullptr;
    void *owner = nullptr;
  };

  static Stream &create(Provider &provider, uint32_t flags);
  static Stream &import(Provider &provider, StreamHandle handle, uint32_t flags, Owner owner);
  // One of the provider's own, which shares its count and is deleted by it.
  static std::unique_ptr<Stream> create_builtin(Provider &provider);
  ~Stream();

  void retain();
  void release();
  bool try_finish() override;

  [[nodiscard]] Provider &provider() const { return provider_; }
  [[nodiscard]] Lane &lane() const { return *lane_; }
  // In any provider of its device.
  Lane &lane_in(Provider &provider) {
    return &provider == &provider_ ? *lane_ : guest_lanes_.in(provider, info_);
  }
  [[nodiscard]] Device &device() const { return device_; }
  [[nodiscard]] StreamHandle handle() const { return info_.handle; }
  [[nodiscard]] bool is_per_thread() const { return info_.import.per_thread; }
  [[nodiscard]] bool is_reachable() const { return info_.is_reachable(); }
  // Throws unless this thread may queue work on it.
  void require_usable() const;

  [[nodiscard]] Capture capture_state() const {
    return lane_->timeline.may_be_captured() ? device_.capture_state(info_.handle) : Capture::none;
  }

  // Call it before anything outside gov could make the stream part of a capture.
  void expose() const noexcept;

  void join(Stream &behind);
  void launch_host(HostFunction function, void *argument);
  void synchronize();
  void synchronize_uncaptured();
  // `what` would break a capture.
  void require_no_capture(const char *what) const;

  Epoch mark();
  bool has_reached(Epoch completion);
  void wait(Epoch completion, uint64_t timeout_ns);

private:
  enum class Origin : uint8_t { builtin, created, imported };

  Stream(Provider &provider, Origin origin, uint32_t flags, StreamHandle imported);

  Provider &provider_;
  Device &device_;
  Lane *lane_ = nullptr;
  StreamInfo info_;
  Origin origin_;
  Owner owner_;
  GuestLanes guest_lanes_;

  alignas(cache_line) std::atomic<uint32_t> references_{1};
  std::mutex join_mutex_;
  std::optional<EventHandle> join_event_;
};

} // namespace gov
