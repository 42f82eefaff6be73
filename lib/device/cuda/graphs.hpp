// Graphs works on the graph that a stream is capturing, and on the executable made from it. Any
// thread may call it. The driver's graphs are not thread-safe, so a mutex orders gov's edits.
#pragma once

#include "device/cuda/context.hpp"
#include "device/device.hpp"
#include "os/lock.hpp"

namespace gov::cuda {

class Graphs : Immovable {
public:
  explicit Graphs(const Context &context) : context_(context) {}

  [[nodiscard]] uint64_t capture_id(CUstream stream) const { return open_capture(stream).id; }
  void after_graph(CUstream stream, HostFunction function, void *argument);
  // Ends the capture.
  [[nodiscard]] CUgraphExec instantiate(CUstream stream) const;
  void destroy(CUgraphExec executable) const noexcept;

private:
  struct OpenCapture {
    cuuint64_t id = 0;
    CUgraph graph = nullptr;
  };

  [[nodiscard]] OpenCapture open_capture(CUstream stream) const;

  const Context &context_;
  // A graph is not thread-safe, and streams that one capture has joined may each have a thread.
  Mutex editing_{Rank::device};
};

} // namespace gov::cuda
