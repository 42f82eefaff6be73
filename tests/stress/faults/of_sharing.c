/* Scenarios of shared buffers, and of copies between devices. */
#include "scene.h"

/* The exporter is this process, so the faults strike its thread too. */
SCENARIO(HOST | FAKE, buffers_are_shared_and_opened) {
  gov_ticket ticket;
  gov_buffer mapping;
  stage_provider(s, 0, 1);
  STEP(gov_provider_configure(s->provider, "shareable=on", &error));
  s->buffers[0] = allocate(s->provider, 4 * MiB, s->streams[0]);
  mark_start(s->streams[0], s->buffers[0]);
  STEP(gov_buffer_share(s->provider, &s->buffers[0], &ticket, &error));
  STEP(gov_shared_open(s->provider, &ticket, &s->shared[0], &error));
  STEP(gov_shared_open(s->provider, &ticket, &s->shared[1], &error));
  STEP_TRUE(gov_shared_address(s->shared[1]) == gov_shared_address(s->shared[0]));
  STEP_DROP(gov_shared_release, s->shared[0]);
  OK(gov_buffer_find(gov_shared_address(s->shared[1]), &mapping, NULL, &error));
  CHECK(is_marked(s->streams[0], mapping));
  STEP_DROP(gov_shared_release, s->shared[1]);
}

SCENARIO(HOST | FAKE, a_shareable_provider_allocates_and_copies_between_devices) {
  const gov_device device = test_device();
  gov_buffer *b = s->buffers;
  stage_provider(s, 0, 1);
  gov_stream *stream = s->streams[0];
  OK(gov_provider_configure(s->provider, "shareable=on", &error));
  STEP(gov_provider_allocate(s->provider, 8, 1, stream, 0, &b[0], &error));
  b[1] = allocate(s->provider, 8, stream);
  mark_start(stream, b[0]);
  STEP(gov_copy_between_devices(stream, b[1].address, &device, b[0].address, &device, 8, &error));
  CHECK(is_marked(stream, b[1]));
}
