// What the hooks of PyTorch and CuPy share for one GPU: its process-wide provider, and the streams
// that were borrowed from it.
//
// Any thread may call any of it. Nothing of gov's that can block is called under the mutex.
#pragma once

#include "errors.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace gov_python {

// What the frameworks' own allocators give. A texture over linear memory needs it.
constexpr size_t alignment = 512;

// CUDA's legacy stream. So is 0, which a trace has for no stream.
constexpr gov_native_stream legacy_handle = 1;

struct ReleaseStream {
  void operator()(gov_stream *stream) const { gov_stream_release(stream); }
};
using StreamRef = std::unique_ptr<gov_stream, ReleaseStream>;

class Device {
public:
  // Promises that the handle is never destroyed, and that its captures are announced. It is
  // borrowed at its first use, so the many streams of a pool that are never used cost nothing.
  void add_lasting(gov_native_stream handle);

  // The handle must be alive during this call and the work that follows it.
  StreamRef borrow(gov_native_stream handle);

  // What the handle was last borrowed as, or null. A free uses this, since its handle may be dead.
  StreamRef last_borrowed(gov_native_stream handle);

  // These announce a framework's capture. An end that has no beginning throws.
  void begin_capture();
  void end_capture();

  // Waits a while for pending frees, unless a capture is announced, which could hold them up.
  void wait_for_frees();

  std::atomic<gov_provider *> provider{nullptr}; // null until open_device

private:
  struct Known {
    uint32_t flags = 0;
    StreamRef stream;
  };

  std::atomic<int> captures_{0};
  std::mutex mutex_;
  std::unordered_map<gov_native_stream, Known> handles_;
};

constexpr size_t most_devices = 128; // PyTorch's index is a signed byte

// Never destroyed: arrays are freed after static destructors have run.
extern std::array<std::atomic<Device *>, most_devices> devices;

// Makes no driver call.
Device &device_at(int ordinal);

// Asking for the provider makes the device's context, so that waits for its first use.
Device &open_device(int ordinal);

} // namespace gov_python

// Gives a GPU's process-wide provider, which shares memory with the other GPUs that were opened
// here where the hardware allows. The caller gets no new reference. `error` may be null.
extern "C" GOV_API gov_status gov_python_open_device(int ordinal, gov_provider **out,
                                                     gov_error *error) noexcept;
