// This file attaches notices to captured graphs, and makes and destroys executables. Edits hold a
// mutex. The driver delivers a notice on a thread of its own, which may make no driver call.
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
  Context::Current current(context_);
  CUgraph graph = open_capture(stream).graph;
  auto owned = std::make_unique<Notice>(nullptr, argument);
  CUuserObject object = nullptr;
  context_.check("cuUserObjectCreate", api.UserObjectCreate(&object, owned.get(), +deliver, 1,
                                                            CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  Notice *notice = owned.release();
  const AtScopeEnd drop_ours([&] { api.UserObjectRelease(object, 1); });
  context_.check("cuGraphRetainUserObject", api.GraphRetainUserObject(graph, object, 1, 0));
  current.leave();
  notice->function = function;
}

CUgraphExec Graphs::instantiate(CUstream stream) const {
  const Driver &api = context_.api;
  Context::Current current(context_);
  CUgraphExec executable = [&] {
    CUgraph graph = nullptr;
    context_.check("cuStreamEndCapture", api.StreamEndCapture(stream, &graph));
    const AtScopeEnd drop([&] { api.GraphDestroy(graph); });
    const Context::Relaxed relaxed(context_);
    CUgraphExec made = nullptr;
    context_.check("cuGraphInstantiate", api.GraphInstantiateWithFlags(&made, graph, 0));
    return made;
  }();
  current.leave_or([&] { destroy(executable); });
  return executable;
}

void Graphs::destroy(CUgraphExec executable) const noexcept {
  best_effort("destroying a graph", [&] {
    const Context::Relaxed relaxed(context_);
    const Context::Current current(context_);
    context_.check("cuGraphExecDestroy", context_.api.GraphExecDestroy(executable));
  });
}

} // namespace gov::cuda
