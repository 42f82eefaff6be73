/* Steps that capture, replay and destroy graphs. One capture is open at a time. */
#include "model.h"

/* Often a stream that can be released before its capture ends. */
static struct track *choose_track_to_capture(void) {
  if (one_in(2))
    EACH(track, track, model.tracks)
      if (track->stream && track->capturable && track->has_handle_owner)
        return track;
  return choose_track();
}

bool step_begin_capture(void) {
  struct graph *graph = &model.graphs[choose(GRAPHS)];
  struct track *track = choose_track_to_capture();
  if (model.capturing || graph->executable || !track || !track->capturable)
    return false;
  /* A capture need not declare its use of a buffer from its own stream. */
  const gov_claim_options at_once = {.struct_size = sizeof at_once};
  if (one_in(2))
    allocate_buffer(choose_owner(), track, choose_size(), 256, at_once);
  /* A provider's thread may still record the fences that a host function's free left to it, and
   * NVIDIA's driver can crash if a capture begins just then. Reading statistics records them. */
  for (unsigned place = 0; place < PLACES && running_on(CUDA); ++place)
    checked_stats(model.held[place]);
  note("capture graph %d on %u", (int)(graph - model.graphs), index_of(track));
  /* The strictest mode, where the fake driver says which of the model's own calls it allows. */
  CU(StreamBeginCapture(raw(track->stream), running_on(FAKE) ? CU_STREAM_CAPTURE_MODE_GLOBAL
                                                             : CU_STREAM_CAPTURE_MODE_RELAXED));
  capture_on(track, (struct probe){.stride = 4});
  *graph = (struct graph){0};
  model.capturing = track;
  model.captured = graph;
  return true;
}

bool step_end_capture(void) {
  struct track *track = model.capturing;
  if (!track)
    return false;
  EACH(buffer, buffer, model.buffers)
    declare_to_capture(buffer);
  note("end the capture");
  model.captured->executable = end_capture(track->stream ? raw(track->stream) : track->imported);
  model.capturing = NULL;
  model.captured = NULL;
  if (!track->stream)
    destroy_imported_handle(track);
  return true;
}

bool step_replay(void) {
  struct graph *graph = &model.graphs[choose(GRAPHS)];
  struct track *track = choose_running_track();
  if (!graph->executable || graph->spoilt || !track || !follow(track, &graph->launched))
    return false;
  const unsigned bit = graph_bit(graph), own = index_of(track);
  EACH(buffer, buffer, model.buffers)
    if ((buffer->graphs & bit) && (buffer->owner->asleep || !follow(track, &buffer->ended)))
      return false;
  note("replay graph %d on %u", (int)(graph - model.graphs), own);
  /* The graph has not begun before the first marker, and has ended at the second. */
  const uint64_t before = queue_marker(track);
  CU(GraphLaunch(graph->executable, raw(track->stream)));
  graph->launched.at[own] = queue_marker(track);
  EACH(buffer, buffer, model.buffers) {
    if (!(buffer->graphs & bit))
      continue;
    buffer->touched.at[own] = before;
    buffer->ended.at[own] = graph->launched.at[own];
    if (buffer->born_in == bit) {
      buffer->written.at[own] = graph->launched.at[own];
      buffer->pattern = buffer->replayed_pattern;
    }
  }
  return true;
}

static bool destroy(struct graph *graph) {
  if (!graph->executable)
    return false;
  note("destroy graph %d", (int)(graph - model.graphs));
  CU(GraphExecDestroy(graph->executable));
  graph->executable = NULL;
  EACH(buffer, buffer, model.buffers) {
    buffer->graphs &= ~graph_bit(graph);
    buffer->born_in &= ~graph_bit(graph);
  }
  return true;
}

bool step_destroy_graph(void) { return destroy(&model.graphs[choose(GRAPHS)]); }

void end_graphs(void) {
  step_end_capture();
  EACH(graph, graph, model.graphs)
    destroy(graph);
}
