#include "device/cuda/graphs.hpp"

#include <memory>

namespace gov::cuda {

Graphs::OpenCapture Graphs::open_capture(CUstream stream) const {
  OpenCapture capture;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  context_.call("cuStreamGetCaptureInfo", context_.api.StreamGetCaptureInfo, stream, &status,
                &capture.id, &capture.graph, nullptr, nullptr);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
    fail(GOV_ERROR_CAPTURING, "the stream's capture ended or broke during the call");
  return capture;
}

void Graphs::after_graph(CUstream stream, HostFunction function, void *argument) {
  // A user object cannot be dropped without running its destructor, so it is armed last.
  struct Notice {
    std::atomic<HostFunction> function;
    void *argument;
  };
  const auto deliver = [](void *pointer) {
    const std::unique_ptr<Notice> notice(static_cast<Notice *>(pointer));
    if (const HostFunction armed = notice->function)
      armed(notice->argument);
  };
  const Driver &api = context_.api;
  const std::scoped_lock lock(editing_);
  CUgraph graph = open_capture(stream).graph;
  auto owned = std::make_unique<Notice>(nullptr, argument);
  CUuserObject object = nullptr;
  context_.call("cuUserObjectCreate", api.UserObjectCreate, &object, owned.get(), +deliver, 1U,
                CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  Notice *notice = owned.release();
  const AtScopeEnd drop_ours([&] { api.UserObjectRelease(object, 1); });
  context_.call("cuGraphRetainUserObject", api.GraphRetainUserObject, graph, object, 1U, 0U);
  notice->function = function;
}

CUgraphExec Graphs::instantiate(CUstream stream) const {
  const Driver &api = context_.api;
  const Context::Current current(context_);
  CUgraph graph = nullptr;
  context_.check("cuStreamEndCapture", api.StreamEndCapture(stream, &graph));
  const AtScopeEnd drop([&] { api.GraphDestroy(graph); });
  const Context::Relaxed relaxed(context_);
  CUgraphExec executable = nullptr;
  context_.check("cuGraphInstantiate", api.GraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

} // namespace gov::cuda
