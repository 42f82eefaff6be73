// CudaDevice implements Device on a GPU's primary context. Any thread may call it: a call makes
// that context current if it needs to, and puts the caller's back before it returns.
#include "device/cuda/cuda.hpp"

#include "device/cuda/copies.hpp"
#include "device/cuda/device_pages.hpp"
#include "device/cuda/pinned.hpp"
#include "os/process.hpp"

#include <map>

namespace gov::cuda {
namespace {

CUstream native(StreamHandle stream) {
  return as_pointer<CUstream_st>(static_cast<uint64_t>(stream));
}

CUevent native(EventHandle event) { return as_pointer<CUevent_st>(static_cast<uint64_t>(event)); }

CUgraphExec native(GraphHandle graph) {
  return as_pointer<CUgraphExec_st>(static_cast<uint64_t>(graph));
}

constexpr StreamHandle legacy_stream{1};
constexpr StreamHandle per_thread_stream{2};

// These handles stand for a stream of whichever context is current.
bool is_implicit(StreamHandle stream) { return stream <= per_thread_stream; }

class CudaDevice final : public Device {
public:
  explicit CudaDevice(uint32_t ordinal)
      : Device({GOV_DEVICE_CUDA, ordinal}), context_(ordinal, fault_), api_(context_.api),
        pages_(context_, describe(ordinal)), pinned_(context_, pages_.granule()), copies_(context_),
        probe_(create_event()) {
    // Making a context can register exit handlers of the driver's.
    process::watch();
  }

  void require_alive() override {
    if (is_lost())
      context_.raise({"an earlier call", static_cast<CUresult>(fault_.load())});
    query(probe_);
  }

  PageSource &pages() override { return pages_; }

  PageSource &pinned_pages() override { return pinned_.best_source(); }

  AddressInfo inspect(uint64_t address) override { return copies_.inspect(address); }

  bool is_reachable_from(uint32_t ordinal) override {
    int can = 0;
    api_.check(api_.DeviceCanAccessPeer(&can, static_cast<CUdevice>(ordinal),
                                        static_cast<CUdevice>(context_.ordinal)));
    return can != 0;
  }

  uint64_t allocate_alone(uint64_t bytes, uint64_t align) override {
    constexpr uint64_t promised_align = 256;
    CUdeviceptr start = 0;
    context_.call(api_.MemAlloc, &start, bytes + excess(align, promised_align));
    return round_up(start, align);
  }

  void free_alone(uint64_t address) override {
    context_.call(api_.MemFree, inspect(address).allocation.begin);
  }

  StreamHandle create_stream() override {
    const Context::Relaxed relaxed(context_);
    Context::Current current(context_);
    CUstream stream = nullptr;
    context_.check(api_.StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    current.leave_or([&] { api_.suppress(api_.StreamDestroy(stream)); });
    return StreamHandle{as_address(stream)};
  }

  ImportedStream import_stream(StreamHandle stream) override {
    // The legacy stream waits for every blocking stream, and per-thread streams are blocking.
    if (is_implicit(stream))
      return {stream == per_thread_stream, legacy_stream, true};
    CUcontext owner = nullptr;
    context_.call(api_.StreamGetCtx, native(stream), &owner);
    if (owner != context_.handle)
      fail(GOV_ERROR_WRONG_DEVICE, "the stream is not in the primary context of %s",
           DeviceName(id()).text);
    return {};
  }

  std::optional<uint64_t> stream_id(StreamHandle stream) override {
    unsigned long long id = 0;
    if (!api_.StreamGetId.function)
      return std::nullopt;
    if (is_implicit(stream))
      context_.call(api_.StreamGetId, native(stream), &id);
    else
      context_.check(api_.StreamGetId(native(stream), &id));
    return id;
  }

  void drop_stream(StreamHandle stream, bool created) noexcept override {
    if (created)
      api_.suppress(api_.StreamDestroy(native(stream)));
  }

  void synchronize(StreamHandle stream) override {
    const Context::Relaxed relaxed(context_);
    context_.call(api_.StreamSynchronize, native(stream));
  }

  void synchronize_all() override { context_.call(api_.CtxSynchronize); }

  EventHandle create_event() override {
    Context::Current current(context_);
    CUevent event = nullptr;
    context_.check(api_.EventCreate(&event, CU_EVENT_DISABLE_TIMING));
    current.leave_or([&] { api_.suppress(api_.EventDestroy(event)); });
    return EventHandle{as_address(event)};
  }

  void destroy_event(EventHandle event) noexcept override {
    api_.suppress(api_.EventDestroy(native(event)));
  }

  void record(EventHandle event, StreamHandle stream) override {
    context_.call(api_.EventRecord, native(event), native(stream));
  }

  EventState query(EventHandle event) override {
    const Context::Relaxed relaxed(context_);
    const Result result = api_.EventQuery(native(event));
    if (result.code == CUDA_ERROR_NOT_READY)
      return EventState::pending;
    // Drivers differ in which of these they give for an event of a capture that has ended.
    if (result.code == CUDA_ERROR_CAPTURED_EVENT || result.code == CUDA_ERROR_INVALID_VALUE)
      return EventState::captured;
    context_.check(result);
    return EventState::complete;
  }

  void synchronize(EventHandle event) override {
    const Context::Relaxed relaxed(context_);
    context_.call(api_.EventSynchronize, native(event));
  }

  void wait(StreamHandle stream, EventHandle event) override {
    context_.queue(api_.StreamWaitEvent, native(stream), native(event), 0U);
  }

  void launch_host(StreamHandle stream, HostFunction function, void *argument) override {
    context_.queue(api_.LaunchHostFunc, native(stream), function, argument);
  }

  void copy(StreamHandle stream, CopyKind kind, uint64_t to, uint64_t from,
            uint64_t bytes) override {
    if (kind == CopyKind::upload)
      context_.queue(api_.MemcpyHtoDAsync, to, as_pointer(from), bytes, native(stream));
    else if (kind == CopyKind::download)
      context_.queue(api_.MemcpyDtoHAsync, as_pointer(to), from, bytes, native(stream));
    else
      context_.queue(api_.MemcpyDtoDAsync, to, from, bytes, native(stream));
  }

  void copy_between(StreamHandle stream, uint64_t to, Device &to_device, uint64_t from,
                    Device &from_device, uint64_t bytes) override {
    if (!api_.MemcpyPeerAsync.function)
      fail(GOV_ERROR_UNSUPPORTED, "the driver has no %s", api_.MemcpyPeerAsync.name);
    context_.queue(api_.MemcpyPeerAsync, to, static_cast<CudaDevice &>(to_device).context_.handle,
                   from, static_cast<CudaDevice &>(from_device).context_.handle, bytes,
                   native(stream));
  }

  void fill(StreamHandle stream, uint64_t to, uint8_t value, uint64_t bytes) override {
    context_.queue(api_.MemsetD8Async, to, value, bytes, native(stream));
  }

  bool load_gather() override { return copies_.load_gather(); }

  bool gather(StreamHandle stream, std::span<const Copy> copies) override {
    return copies_.gather(native(stream), copies);
  }

  bool copy_batch(StreamHandle stream, std::span<const Copy> copies) override {
    return stream > legacy_stream && capture_state(stream) == Capture::none &&
           copies_.batch(native(stream), copies);
  }

  Capture capture_state(StreamHandle stream) override {
    std::optional<Context::Current> current;
    if (is_implicit(stream))
      current.emplace(context_);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const Result result = api_.StreamIsCapturing(native(stream), &status);
    if (current)
      current->leave();
    // The legacy stream, while a blocking stream captures: any use of it would break that capture.
    if (result.code == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
      return Capture::broken;
    context_.check(result);
    if (status == CU_STREAM_CAPTURE_STATUS_NONE)
      return Capture::none;
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? Capture::active : Capture::broken;
  }

  uint64_t capture_id(StreamHandle stream) override { return open_capture(stream).id; }

  // The graph gets a user object, whose destructor the driver runs on a thread of its own.
  void after_graph(StreamHandle stream, HostFunction function, void *argument) override {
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
    const std::scoped_lock lock(editing_graphs_);
    Context::Current current(context_);
    CUgraph graph = open_capture(stream).graph;
    auto owned = std::make_unique<Notice>(nullptr, argument);
    CUuserObject object = nullptr;
    context_.check(
        api_.UserObjectCreate(&object, owned.get(), deliver, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    Notice *notice = owned.release();
    const AtScopeEnd drop_ours([&] { api_.suppress(api_.UserObjectRelease(object, 1)); });
    context_.check(api_.GraphRetainUserObject(graph, object, 1, 0));
    current.leave();
    notice->function = function;
  }

  void begin_capture(StreamHandle stream) override {
    context_.queue(api_.StreamBeginCapture, native(stream), CU_STREAM_CAPTURE_MODE_RELAXED);
  }

  GraphHandle end_capture(StreamHandle stream) override {
    Context::Current current(context_);
    CUgraphExec executable = nullptr;
    {
      CUgraph graph = nullptr;
      context_.check(api_.StreamEndCapture(native(stream), &graph));
      const AtScopeEnd drop([&] { api_.suppress(api_.GraphDestroy(graph)); });
      const Context::Relaxed relaxed(context_);
      context_.check(api_.GraphInstantiateWithFlags(&executable, graph, 0));
    }
    const GraphHandle made{as_address(executable)};
    current.leave_or([&] { destroy_graph(made); });
    return made;
  }

  void launch(StreamHandle stream, GraphHandle graph) override {
    context_.queue(api_.GraphLaunch, native(graph), native(stream));
  }

  void destroy_graph(GraphHandle graph) noexcept override {
    best_effort("destroying a graph", [&] {
      const Context::Relaxed relaxed(context_);
      const Context::Current current(context_);
      context_.check(api_.GraphExecDestroy(native(graph)));
    });
  }

  void run_in_context(HostFunction function, void *argument) override {
    Context::Current current(context_);
    const Context::Relaxed relaxed(context_);
    function(argument);
    current.leave();
  }

private:
  struct OpenCapture {
    cuuint64_t id = 0;
    CUgraph graph = nullptr;
  };

  [[nodiscard]] OpenCapture open_capture(StreamHandle stream) const {
    OpenCapture capture;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    context_.call(api_.StreamGetCaptureInfo, native(stream), &status, &capture.id, &capture.graph,
                  nullptr, nullptr);
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
      fail(GOV_ERROR_CAPTURING, "the stream's capture ended or broke during the call");
    return capture;
  }

  Context context_;
  const Driver &api_;
  DevicePages pages_;
  PinnedMemory pinned_;
  Copies copies_;
  // A graph is not thread-safe, and streams that one capture has joined may each have a thread.
  Mutex editing_graphs_{Rank::device};
  EventHandle probe_; // never recorded; querying it shows whether the context has faulted
};

struct OpenDevices {
  Mutex mutex{Rank::devices};
  std::map<uint32_t, CudaDevice> by_ordinal;
};

} // namespace

Device &open(uint32_t ordinal) {
  auto &devices = immortal<OpenDevices>();
  const std::scoped_lock lock(devices.mutex);
  return devices.by_ordinal.try_emplace(ordinal, ordinal).first->second;
}

} // namespace gov::cuda
