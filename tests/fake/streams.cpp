// The fake driver's streams and events.
#include "state.hpp"

namespace fake {
namespace {

using gov::host::Task;

struct Event {
  Context *context = nullptr;
  Mark mark;
  std::shared_ptr<Capture> capture; // if it was last recorded inside one
};

Event &event_of(CUevent handle) { return *reinterpret_cast<Event *>(handle); }

// A destroyed stream's handle goes to the very next stream.
Stream &new_stream(Context &context, bool blocking) {
  static unsigned long long last_id = 0;
  std::list<Stream> &streams = state().streams;
  const auto dead = std::find_if(streams.begin(), streams.end(),
                                 [](const Stream &stream) { return !stream.alive; });
  Stream &stream = dead != streams.end() ? *dead : streams.emplace_back();
  stream = {&context, true, blocking, ++last_id, std::make_shared<gov::host::Queue>(), nullptr};
  return stream;
}

// The legacy stream and the blocking streams of its context wait for each other.
void order_implicitly(Stream &stream) {
  if (!stream.blocking)
    return;
  const bool legacy = &stream == stream.context->legacy;
  for (Stream &other : state().streams) {
    if (!other.alive || !other.blocking || other.context != stream.context || &other == &stream ||
        !(legacy || &other == stream.context->legacy))
      continue;
    if (Capture *capture = other.capturing()) {
      capture->broken = true;
      refuse(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
    if (const Mark mark = other.queue->mark(); !mark.reached())
      stream.queue->push(Task::wait(mark));
  }
}

void require_not_capturing(const Stream &stream, CUresult otherwise) {
  if (Capture *capture = stream.capturing()) {
    capture->broken = true;
    refuse(otherwise);
  }
}

void StreamCreate(CUstream *handle, unsigned flags) {
  require_alive(current_context());
  *handle = reinterpret_cast<CUstream>(
      &new_stream(current_context(), (flags & CU_STREAM_NON_BLOCKING) == 0));
  ++state().usage.streams;
}

void StreamDestroy(CUstream handle) {
  Stream &stream = stream_of(handle);
  std::erase_if(state().orphaned_work, [](const auto &work) { return work.second.reached(); });
  state().orphaned_work.emplace_back(stream.context, stream.queue->mark());
  stream.queue->close();
  stream = {};
  std::list<Stream> &streams = state().streams;
  streams.splice(streams.begin(), streams,
                 std::find_if(streams.begin(), streams.end(),
                              [&](const Stream &each) { return &each == &stream; }));
  --state().usage.streams;
}

void StreamGetCtx(CUstream handle, CUcontext *context) {
  *context = reinterpret_cast<CUcontext>(stream_of(handle).context);
}

void StreamGetId(CUstream handle, unsigned long long *id) {
  require_not_capturing(stream_of(handle), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  *id = stream_of(handle).id;
}

void StreamSynchronize(CUstream handle) {
  Stream &stream = stream_of(handle);
  const Context &context = *stream.context;
  require_not_capturing(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  note_unsafe_call();
  order_implicitly(stream);
  wait_for(stream.queue->mark());
  require_alive(context);
}

void StreamWaitEvent(CUstream handle, CUevent event_handle, unsigned /*flags*/) {
  Stream &stream = stream_of(handle);
  const Event &event = event_of(event_handle);
  require_alive(*stream.context);
  if (event.capture) {
    require(event.capture->open);
    if (stream.capture != event.capture)
      require_not_capturing(stream, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    stream.capture = event.capture;
    return;
  }
  require_not_capturing(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  order_implicitly(stream);
  if (!event.mark.reached())
    stream.queue->push(Task::wait(event.mark));
}

void EventCreate(CUevent *handle, unsigned /*flags*/) {
  require_alive(current_context());
  *handle = reinterpret_cast<CUevent>(new Event{&current_context(), {}, nullptr});
  ++state().usage.events;
}

void EventDestroy(CUevent handle) {
  delete &event_of(handle);
  --state().usage.events;
}

void EventRecord(CUevent event_handle, CUstream handle) {
  Stream &stream = stream_of(handle);
  Event &event = event_of(event_handle);
  require_alive(*stream.context);
  require(event.context == stream.context, CUDA_ERROR_INVALID_HANDLE);
  if (stream.capturing()) {
    event.capture = stream.capture;
    return;
  }
  order_implicitly(stream);
  event = {event.context, stream.queue->mark(), nullptr};
}

void EventQuery(CUevent handle) {
  const Event &event = event_of(handle);
  require_alive(*event.context);
  if (event.capture) {
    require(event.capture->open);
    event.capture->broken = true;
    refuse(CUDA_ERROR_CAPTURED_EVENT);
  }
  note_unsafe_call();
  require(event.mark.reached(), CUDA_ERROR_NOT_READY);
}

void EventSynchronize(CUevent handle) {
  const Event event = event_of(handle);
  require(!event.capture);
  note_unsafe_call();
  wait_for(event.mark);
  require_alive(*event.context);
}

} // namespace

Stream &stream_of(CUstream handle) {
  if (gov::as_address(handle) > 2) {
    auto &stream = *reinterpret_cast<Stream *>(handle);
    if (!stream.alive)
      misuse("a destroyed stream's handle was used");
    return stream;
  }
  Context &context = current_context();
  Stream *&stream =
      gov::as_address(handle) == 2
          ? thread_state.streams[static_cast<size_t>(&context - state().contexts.data())]
          : context.legacy;
  if (!stream)
    stream = &new_stream(context, true);
  return *stream;
}

void submit(Stream &stream, Operation operation) {
  require_alive(*stream.context);
  if (Capture *capture = stream.capturing()) {
    require(!capture->broken, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    capture->graph->operations.push_back(std::move(operation));
    return;
  }
  order_implicitly(stream);
  struct Queued {
    Context &context;
    Work work;
  };
  stream.queue->push(Task::call(
      [](void *pointer) {
        const Running running(Running::driver);
        const std::unique_ptr<Queued> queued(static_cast<Queued *>(pointer));
        if (queued->context.fault == CUDA_SUCCESS)
          queued->work();
      },
      new Queued{*stream.context, std::move(operation.work)}));
  auto &in_use = state().in_use;
  while (!in_use.empty() && in_use.front().second.reached())
    in_use.pop_front();
  for (const Range range : operation.touched)
    in_use.emplace_back(range, stream.queue->mark());
}

void wait_for(const Mark &mark) {
  state().mutex.unlock();
  mark.wait();
  state().mutex.lock();
}

void wait_for_context(Context &context) {
  std::vector<std::pair<Context *, Mark>> work = state().orphaned_work;
  for (const Stream &stream : state().streams)
    if (stream.alive)
      work.emplace_back(stream.context, stream.queue->mark());
  for (const auto &[owner, mark] : work)
    if (owner == &context)
      wait_for(mark);
}

std::vector<Entry> stream_entries() {
  return {FAKE_ENTRY(StreamCreate, 2000),      FAKE_ENTRY(StreamDestroy, 4000),
          FAKE_ENTRY(StreamGetCtx, 9020),      FAKE_ENTRY(StreamGetId, 12000),
          FAKE_ENTRY(StreamSynchronize, 2000), FAKE_ENTRY(StreamWaitEvent, 3020),
          FAKE_ENTRY(EventCreate, 2000),       FAKE_ENTRY(EventDestroy, 4000),
          FAKE_ENTRY(EventRecord, 2000),       FAKE_ENTRY(EventQuery, 2000),
          FAKE_ENTRY(EventSynchronize, 2000)};
}

} // namespace fake
