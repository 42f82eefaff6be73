/* A provider with a stream to capture on and a second one, for the tests of graph captures. */
#ifndef GOV_TESTS_PROVIDER_CAPTURE_SCENE_H
#define GOV_TESTS_PROVIDER_CAPTURE_SCENE_H

#include "eager.h"

extern gov_provider *provider;
extern gov_stream *captured;
extern gov_stream *other;

void set_scene(uint64_t limit);
void begin(void);
void abandon_capture(void *stream);
void replay(CUgraphExec graph);
void expect_everything_back(void);
/* Checks that no new buffer gets the memory until the graph is destroyed, and then destroys it. */
void expect_held_by(CUgraphExec graph, gov_buffer freed);

#endif
