// The fake driver's stream capture, graphs and user objects.
#include "state.hpp"

namespace fake {
namespace {

// The caller's reference. Graphs, executables and launches hold copies of it.
using UserObject = std::shared_ptr<void>;

Graph &graph_of(void *handle) { return *static_cast<Graph *>(handle); }

void ThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  std::swap(*mode, thread_state.capture_mode);
}

void StreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  static cuuint64_t last_id = 0;
  Stream &stream = stream_of(handle);
  require(&stream != stream.context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream.capturing(), CUDA_ERROR_ILLEGAL_STATE);
  stream.capture = state().captures.emplace_back(
      std::make_shared<Capture>(++last_id, mode, std::this_thread::get_id(), stream.context));
}

void StreamEndCapture(CUstream handle, CUgraph *out) {
  Stream &stream = stream_of(handle);
  Capture *capture = stream.capturing();
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  capture->open = false;
  std::erase(state().captures, stream.capture);
  std::unique_ptr<Graph> graph = std::move(capture->graph);
  *out = nullptr;
  require(!capture->broken, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  *out = reinterpret_cast<CUgraph>(graph.release());
}

void StreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
  const Stream &stream = stream_of(handle);
  if (&stream == stream.context->legacy)
    for (const Stream &other : state().streams)
      require(!other.blocking || other.context != stream.context || !other.capturing(),
              CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  const Capture *capture = stream.capturing();
  *status = !capture          ? CU_STREAM_CAPTURE_STATUS_NONE
            : capture->broken ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                              : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void StreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                          CUgraph *graph, const CUgraphNode ** /*dependencies*/,
                          size_t * /*dependency_count*/) {
  StreamIsCapturing(handle, status);
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
    return;
  const Capture &capture = *stream_of(handle).capture;
  *id = capture.id;
  *graph = reinterpret_cast<CUgraph>(capture.graph.get());
}

void UserObjectCreate(CUuserObject *out, void *pointer, CUhostFn destroy, unsigned references,
                      unsigned flags) {
  require(references == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  const std::chrono::milliseconds delay(state().settings.destructor_delay_ms);
  const auto finish = [=](void *owned) {
    std::this_thread::sleep_for(delay);
    run_callback(destroy, owned);
  };
  *out = reinterpret_cast<CUuserObject>(new UserObject(pointer, [=](void *owned) {
    if (delay.count() == 0)
      finish(owned);
    else
      std::thread(finish, owned).detach();
  }));
}

void UserObjectRelease(CUuserObject object, unsigned count) {
  require(count == 1);
  delete reinterpret_cast<UserObject *>(object);
}

void GraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
  require(count == 1 && flags == 0);
  graph_of(graph).user_objects.push_back(*reinterpret_cast<UserObject *>(object));
}

void GraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long /*flags*/) {
  require_alive(current_context());
  *out = reinterpret_cast<CUgraphExec>(new Graph(graph_of(graph)));
}

void GraphDestroy(CUgraph graph) { delete &graph_of(graph); }
void GraphExecDestroy(CUgraphExec executable) { delete &graph_of(executable); }

void GraphLaunch(CUgraphExec executable, CUstream handle) {
  const Graph &graph = graph_of(executable);
  for (const Operation &operation : graph.operations)
    submit(stream_of(handle), operation);
  submit(stream_of(handle), {[kept = graph.user_objects] {}, {}});
}

template <class Predicate>
void break_captures(Predicate affected) {
  bool any = false;
  for (const std::shared_ptr<Capture> &capture : state().captures)
    if (affected(*capture))
      any = capture->broken = true;
  require(!any, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

} // namespace

void note_unsafe_call() {
  const CUstreamCaptureMode mode = thread_state.capture_mode;
  break_captures([&](const Capture &capture) {
    if (mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED)
      return false;
    return capture.thread == std::this_thread::get_id() ||
           (mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode == mode);
  });
}

void note_context_wait(const Context &context) {
  break_captures([&](const Capture &capture) { return capture.context == &context; });
}

std::vector<Entry> graph_entries() {
  return {FAKE_ENTRY(ThreadExchangeStreamCaptureMode, 10010),
          FAKE_ENTRY(StreamBeginCapture, 10010),
          FAKE_ENTRY(StreamEndCapture, 10000),
          FAKE_ENTRY(StreamIsCapturing, 10000),
          FAKE_ENTRY(StreamGetCaptureInfo, 11030),
          FAKE_ENTRY(UserObjectCreate, 11030),
          FAKE_ENTRY(UserObjectRelease, 11030),
          FAKE_ENTRY(GraphRetainUserObject, 11030),
          FAKE_ENTRY(GraphInstantiateWithFlags, 11040),
          FAKE_ENTRY(GraphDestroy, 10000),
          FAKE_ENTRY(GraphExecDestroy, 10000),
          FAKE_ENTRY(GraphLaunch, 10000)};
}

} // namespace fake
