#include "capture_scene.h"

gov_provider *provider;
gov_stream *captured;
gov_stream *other;

void abandon_capture(void *stream) {
  CUgraph graph = NULL;
  if (cu()->StreamEndCapture(stream, &graph) == CUDA_SUCCESS)
    cu()->GraphDestroy(graph);
}

void set_scene(uint64_t limit) {
  provider = make_provider(limit);
  captured = make_stream(provider, 0);
  other = make_stream(provider, 0);
  use_context();
  after_test(abandon_capture, raw(captured));
}

void begin(void) { CU(StreamBeginCapture(raw(captured), CU_STREAM_CAPTURE_MODE_GLOBAL)); }

void replay(CUgraphExec graph) {
  CU(GraphLaunch(graph, raw(captured)));
  synchronize(captured);
}

void expect_everything_back(void) {
  EVENTUALLY(stats(provider).graph_bytes == 0);
  wait_idle(provider);
  trim(provider);
  EQUAL(stats(provider).committed_bytes, 0);
}

void expect_held_by(CUgraphExec graph, gov_buffer freed) {
  wait_idle(provider);
  EQUAL(stats(provider).graph_bytes, freed.bytes);
  trim(provider);
  gov_stream *streams[] = {captured, other};
  for (size_t i = 0; i < COUNT(streams); ++i) {
    const gov_buffer canary = allocate_filled(provider, freed.bytes, streams[i], 0xca);
    synchronize(streams[i]);
    replay(graph);
    CHECK(!overlap(canary, freed) && holds(streams[i], canary, 0xca));
    deallocate(provider, canary, streams[i]);
  }
  CU(GraphExecDestroy(graph));
  expect_everything_back();
}
