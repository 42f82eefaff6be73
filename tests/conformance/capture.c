/* What breaks a graph capture and what does not, and how long a user object lives. */
#include "facts.h"

struct scene {
  CUstream capturing;
  CUstream other;
  CUevent earlier; /* recorded on the capturing stream before the capture */
  CUevent spare;
  void (*act)(struct scene *);
  bool relaxed;
};

enum actor { SAME_THREAD, OTHER_THREAD };
enum mode { STRICT, RELAXED };

static void act(unsigned index, void *pointer) {
  (void)index;
  struct scene *scene = pointer;
  CUstreamCaptureMode mode =
      scene->relaxed ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_GLOBAL;
  push_context(0);
  CU(ThreadExchangeStreamCaptureMode(&mode));
  scene->act(scene);
  CU(ThreadExchangeStreamCaptureMode(&mode));
  pop_context();
}

/* Whether a capture in global mode is still good after an action. */
static bool survives(void (*action)(struct scene *), enum actor actor, enum mode mode) {
  use_context();
  struct scene scene = {make_raw_stream(), make_raw_stream(), make_event(), make_event(), action,
                        mode == RELAXED};
  CU(EventRecord(scene.earlier, scene.capturing));
  CU(StreamBeginCapture(scene.capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
  if (actor == OTHER_THREAD)
    run_threads(1, act, &scene);
  else
    act(0, &scene);
  CUgraph graph = NULL;
  const CUresult result = cu()->StreamEndCapture(scene.capturing, &graph);
  if (result == CUDA_SUCCESS)
    CU(GraphDestroy(graph));
  else
    EQUAL(result, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return result == CUDA_SUCCESS;
}

static void query_earlier(struct scene *scene) { cu()->EventQuery(scene->earlier); }

TEST(DRIVER, querying_an_event_breaks_a_capture_unless_the_thread_is_relaxed) {
  CHECK(!survives(query_earlier, SAME_THREAD, STRICT));
  CHECK(!survives(query_earlier, OTHER_THREAD, STRICT));
  CHECK(survives(query_earlier, OTHER_THREAD, RELAXED));
  CHECK(survives(query_earlier, SAME_THREAD, RELAXED));
}

static void keep_books(struct scene *scene) {
  CUevent event = NULL;
  CUcontext context = NULL;
  CU(EventCreate(&event, CU_EVENT_DISABLE_TIMING));
  CU(EventRecord(event, scene->other));
  CU(StreamWaitEvent(scene->other, scene->earlier, 0));
  CU(EventDestroy(event));
  CU(StreamGetCtx(scene->capturing, &context));
}

TEST(DRIVER, events_on_other_streams_leave_a_capture_alone) {
  CHECK(survives(keep_books, SAME_THREAD, STRICT));
  CHECK(survives(keep_books, OTHER_THREAD, STRICT));
}

static void use_other_stream(struct scene *scene) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  CUdeviceptr address = 0;
  CU(MemGetInfo(&free_bytes, &total_bytes));
  CU(StreamSynchronize(scene->other));
  CU(MemAlloc(&address, 256));
  CU(MemFree(address));
}

TEST(DRIVER, a_relaxed_thread_may_wait_and_allocate_beside_a_capture) {
  CHECK(survives(use_other_stream, OTHER_THREAD, RELAXED));
}

static void wait_for_context(struct scene *scene) {
  (void)scene;
  cu()->CtxSynchronize();
}

TEST(DRIVER, waiting_for_the_context_breaks_a_capture_even_when_relaxed) {
  CHECK(!survives(wait_for_context, OTHER_THREAD, RELAXED));
}

static void wait_for_outside(struct scene *scene) {
  CU(EventRecord(scene->spare, scene->other));
  cu()->StreamWaitEvent(scene->capturing, scene->spare, 0);
}

static void record_inside(struct scene *scene) { CU(EventRecord(scene->spare, scene->capturing)); }

static void query_inside(struct scene *scene) {
  record_inside(scene);
  cu()->EventQuery(scene->spare);
}

TEST(DRIVER, a_capture_cannot_wait_for_outside_work) {
  CHECK(!survives(wait_for_outside, SAME_THREAD, RELAXED));
}

TEST(DRIVER, an_event_recorded_in_a_capture_is_harmless_until_queried) {
  CHECK(survives(record_inside, OTHER_THREAD, STRICT));
  CHECK(!survives(query_inside, OTHER_THREAD, RELAXED));
}

TEST(DRIVER, an_event_of_an_ended_capture_is_an_error_and_not_complete) {
  use_context();
  CUstream stream = make_raw_stream();
  CUevent event = make_event();
  CU(StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  CU(EventRecord(event, stream));
  CU(GraphExecDestroy(end_capture(stream)));
  const CUresult result = cu()->EventQuery(event);
  if (result != CUDA_ERROR_CAPTURED_EVENT)
    EQUAL(result, CUDA_ERROR_INVALID_VALUE);
}

TEST(DRIVER, the_legacy_stream_shows_a_blocking_capture_without_breaking_it) {
  use_context();
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CU(StreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
  const CUresult result = cu()->StreamIsCapturing(CU_STREAM_LEGACY, &status);
  CU(GraphExecDestroy(end_capture(CU_STREAM_PER_THREAD)));
  EQUAL(result, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

static void attach_counter(CUstream stream, atomic_int *destroyed) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = NULL;
  CUuserObject object = NULL;
  CU(StreamGetCaptureInfo(stream, &status, &id, &graph, NULL, NULL));
  CU(UserObjectCreate(&object, destroyed, count_call, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  CU(GraphRetainUserObject(graph, object, 1, 0));
  CU(UserObjectRelease(object, 1));
}

TEST(DRIVER, a_user_object_outlives_the_graph_its_executable_and_the_last_launch) {
  static atomic_int destroyed;
  static atomic_int ran;
  use_context();
  CUstream stream = make_raw_stream();
  CU(StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  attach_counter(stream, &destroyed);
  CU(LaunchHostFunc(stream, count_call, &ran));
  CUgraphExec executable = end_capture(stream);
  close_raw_gate(stream);
  CU(GraphLaunch(executable, stream));
  CU(GraphExecDestroy(executable));
  sleep_ms(50);
  EQUAL(destroyed, 0);
  open_gate();
  CU(StreamSynchronize(stream));
  EVENTUALLY(destroyed == 1);
  EQUAL(ran, 1);
}

TEST(DRIVER, a_user_object_dies_with_a_broken_capture) {
  static atomic_int destroyed;
  use_context();
  CUstream stream = make_raw_stream();
  CU(StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  attach_counter(stream, &destroyed);
  CHECK(cu()->StreamSynchronize(stream) != CUDA_SUCCESS);
  CUgraph graph = NULL;
  EQUAL(cu()->StreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EVENTUALLY(destroyed == 1);
}
