// Turns PyTorch's streams into one provider's. Thread-safe, with no lock.
#pragma once

#include "common.hpp"

#include <array>

namespace gov_torch {

struct Stream {
  cudaStream_t handle = nullptr;
  // Null for a stream that gov cannot follow, because it is not in the GPU's primary context.
  gov_stream *stream = nullptr;
  // Null for one of PyTorch's own streams, whose reference is kept for good.
  std::unique_ptr<gov_stream, Release<gov_stream_release>> reference;
};

// gov follows only the streams of its GPU's primary context. For any other stream, the provider's
// copy stream is put behind its work so far, and stands in for it. That cannot be done in a
// capture, and then this returns null.
inline gov_stream *stand_in_for(c10::cuda::CUDAStream far, gov_provider *provider) {
  const c10::cuda::CUDAGuard guard(far.device_index());
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  C10_CUDA_CHECK(cudaStreamIsCapturing(far, &status));
  if (status != cudaStreamCaptureStatusNone)
    return nullptr;
  cudaEvent_t event = nullptr;
  C10_CUDA_CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  const std::unique_ptr<CUevent_st, Release<cudaEventDestroy>> owner(event);
  C10_CUDA_CHECK(cudaEventRecord(event, far));
  gov_stream *near = gov_provider_copy_stream(provider);
  C10_CUDA_CHECK(
      cudaStreamWaitEvent(std::bit_cast<cudaStream_t>(gov_stream_native(near)), event, 0));
  return near;
}

class Streams {
public:
  // `flags` are for PyTorch's own streams.
  Streams(gov_provider *provider, uint32_t flags) : provider_(provider), flags_(flags) {}

  // PyTorch never destroys the default stream, whose id is 0, or those of its pools, whose ids are
  // odd and small. The id of an ExternalStream is its handle.
  Stream of(c10::cuda::CUDAStream stream) {
    const auto id = static_cast<uint64_t>(stream.id());
    if (id >= own_.size() || (id != 0 && id % 2 == 0))
      return of_handle(stream.stream());
    if (!own_[id].stream) {
      own_[id].handle = stream.stream();
      own_[id].stream = borrow(stream.stream(), flags_ | GOV_STREAM_LASTING);
    }
    return {own_[id].handle, own_[id].stream, nullptr};
  }

  // The handle may be destroyed once the call of PyTorch's that gave it has returned.
  Stream of_handle(cudaStream_t handle) {
    const bool is_legacy = !handle || handle == cudaStreamLegacy;
    gov_stream *stream = borrow(handle, is_legacy ? flags_ : 0);
    return {handle, stream, decltype(Stream::reference)(stream)};
  }

private:
  struct Own {
    std::atomic<cudaStream_t> handle{nullptr};
    std::atomic<gov_stream *> stream{nullptr};
  };

  // A trace has 0 for no stream, so the legacy stream goes by its other handle.
  gov_stream *borrow(cudaStream_t handle, uint32_t flags) {
    gov_stream *stream = nullptr;
    gov_error error;
    const gov_status status = gov_stream_borrow(
        provider_, as_address(handle ? handle : cudaStreamLegacy), flags, &stream, &error);
    TORCH_CHECK(status == GOV_OK || status == GOV_ERROR_WRONG_DEVICE, describe(error));
    return stream;
  }

  gov_provider *provider_;
  uint32_t flags_;
  std::array<Own, 2048> own_;
};

} // namespace gov_torch
