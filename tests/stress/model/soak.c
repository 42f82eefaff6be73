/* Many threads on one provider, with kernels that check every buffer's contents. GOV_SOAK_SECONDS
 * is the length of both tests together. */
#include "fixtures.h"
#include "work.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 16, KEPT = 8, SHELVES = 8 };

/* clang-format off */
#define DEEDS(X) \
  X(small_allocation) X(large_allocation) X(streamless_allocation) X(check) X(free_on_stream) \
  X(streamless_free) X(free_in_host_function) X(free_on_another_thread) X(short_lived_stream) \
  X(capture) X(allocation_in_capture) X(replay_on_another_thread) X(graph_destruction) X(trim) \
  X(refusal)
/* clang-format on */
#define NUMBER(name) did_##name,
#define NAME(name) #name,
enum deed { DEEDS(NUMBER) DEED_COUNT };
static const char *const deed_names[] = {DEEDS(NAME)};

/* A buffer or a graph, and the stream that its latest work is on. */
struct item {
  gov_buffer buffer;
  uint32_t pattern;
  CUgraphExec graph;
  gov_stream *maker, *latest;
};

/* No capture may begin during another thread's free behind that stream, so captures have their own.
 */
struct worker {
  gov_stream *stream, *capturing;
  uint32_t seed;
  struct item kept[KEPT];
};

static struct soak {
  gov_provider *provider;
  uint64_t largest, limit, end_ns;
  unsigned long long *fault;
  struct worker workers[THREADS];
  struct item buffers[SHELVES], graphs[SHELVES]; /* for any thread to take */
  _Atomic uint32_t patterns;
  _Atomic uint64_t counts[DEED_COUNT];
} soak;
static pthread_mutex_t shelves_mutex = PTHREAD_MUTEX_INITIALIZER;

static uint32_t draw(struct worker *self, uint32_t bound) {
  return (next_random(&self->seed) >> 4) % bound;
}

/* A GPU visits every word. */
static void probe(gov_stream *stream, struct item *item, bool write) {
  const uint64_t stride = running_on(CUDA) ? 4 : item->buffer.bytes < MiB ? 16 * KiB : 256 * KiB;
  const uint32_t written = write ? 2 * ++soak.patterns + 1 : 0;
  queue_probe(stream, (struct probe){item->buffer.address, item->buffer.bytes, stride,
                                     item->pattern, written, soak.fault, NULL, 0});
  soak.counts[did_check] += item->pattern != 0;
  item->pattern = write ? written : item->pattern;
}

static bool make(struct worker *self, gov_stream *stream, struct item *item) {
  const uint64_t bounds[] = {32 * KiB, MiB, soak.largest};
  const gov_allocation_request request = {.struct_size = sizeof request,
                                          .bytes = bounds[draw(self, COUNT(bounds))] *
                                                   (draw(self, 4096) + 1) / 4096,
                                          .align = 256,
                                          .stream = stream,
                                          .timeout_ns = draw(self, 2) * MS};
  *item = (struct item){.maker = self->stream, .latest = self->stream};
  const gov_status status =
      gov_provider_allocate_with(soak.provider, &request, &item->buffer, NULL, &error);
  if (status == GOV_ERROR_OVER_BUDGET && soak.limit != 0) {
    ++soak.counts[did_refusal];
    *item = (struct item){0};
    return false;
  }
  OK(status);
  ++soak.counts[request.bytes < MiB ? did_small_allocation : did_large_allocation];
  soak.counts[did_streamless_allocation] += stream == NULL;
  probe(stream ? stream : self->stream, item, true);
  return true;
}

static void fill_place(struct worker *self, struct item *place) {
  const uint32_t way = draw(self, 32);
  gov_stream *stream = way < 4 ? NULL : self->stream;
  if (way == 4)
    OK(gov_stream_create(soak.provider, GOV_STREAM_NO_CAPTURE, &stream, &error));
  if (make(self, stream, place) && stream != self->stream)
    OK(gov_provider_record_use(soak.provider, &place->buffer, self->stream, &error));
  if (way == 4) {
    OK(gov_stream_join(self->stream, stream, &error));
    gov_stream_release(stream);
    ++soak.counts[did_short_lived_stream];
  }
}

static void free_in_host_function(void *buffer) {
  deallocate(soak.provider, *(gov_buffer *)buffer, NULL);
  free(buffer);
  ++soak.counts[did_free_in_host_function];
}

static void check_and_free(struct worker *self, struct item *item) {
  probe(self->stream, item, false);
  const uint32_t way = draw(self, 16);
  if (way < 3)
    OK(gov_provider_record_use(soak.provider, &item->buffer, self->stream, &error));
  if (way == 0) {
    gov_buffer *copy = malloc(sizeof *copy);
    CHECK(copy != NULL);
    *copy = item->buffer;
    OK(gov_stream_launch_host(self->stream, free_in_host_function, copy, &error));
  } else {
    deallocate(soak.provider, item->buffer, way < 3 ? NULL : self->stream);
    ++soak.counts[way < 3 ? did_streamless_free : did_free_on_stream];
  }
  soak.counts[did_free_on_another_thread] += item->maker != self->stream;
  *item = (struct item){0};
}

/* Leaves an item on a shelf, and gives what was there, with this thread's stream behind its work.
 */
static struct item exchange(struct worker *self, struct item *shelves, struct item mine) {
  struct item *shelf = &shelves[draw(self, SHELVES)];
  mine.latest = self->stream;
  pthread_mutex_lock(&shelves_mutex);
  const struct item theirs = *shelf;
  *shelf = mine;
  pthread_mutex_unlock(&shelves_mutex);
  if (theirs.maker)
    OK(gov_stream_join(self->stream, theirs.latest, &error));
  return theirs;
}

/* The graph reads `input`, which is freed here, and works in buffers of its own. */
static struct item capture(struct worker *self, struct item *input) {
  CU(StreamBeginCapture(raw(self->capturing), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  OK(gov_provider_record_use(soak.provider, &input->buffer, self->capturing, &error));
  for (uint32_t rounds = draw(self, 3); rounds > 0; --rounds) {
    struct item scratch;
    if (!make(self, self->capturing, &scratch))
      continue;
    probe(self->capturing, &scratch, false);
    deallocate(soak.provider, scratch.buffer, self->capturing);
    ++soak.counts[did_allocation_in_capture];
  }
  probe(self->capturing, input, false);
  const struct item made = {.graph = end_capture(raw(self->capturing)), .maker = self->stream};
  deallocate(soak.provider, input->buffer, self->stream);
  *input = (struct item){0};
  ++soak.counts[did_capture];
  return made;
}

static void pass_graphs_on(struct worker *self, struct item mine) {
  for (unsigned replays = 0; (mine = exchange(self, soak.graphs, mine)).maker; ++replays) {
    CU(GraphLaunch(mine.graph, raw(self->stream)));
    soak.counts[did_replay_on_another_thread] += mine.maker != self->stream;
    if (replays == 3) {
      CU(GraphExecDestroy(mine.graph));
      ++soak.counts[did_graph_destruction];
      return;
    }
  }
}

static void take_step(struct worker *self) {
  struct item *item = &self->kept[draw(self, KEPT)];
  const uint32_t choice = draw(self, 128);
  if (choice == 0) {
    soak.counts[did_trim] += trim(soak.provider) != 0;
  } else if (choice < 3) {
    synchronize(self->stream);
    CHECK(soak.limit == 0 || stats(soak.provider).committed_bytes <= soak.limit);
  } else if (!item->maker) {
    fill_place(self, item);
  } else if (choice < 6) {
    pass_graphs_on(self, capture(self, item));
  } else if (choice < 26) {
    *item = exchange(self, soak.buffers, *item);
    if (item->maker)
      OK(gov_provider_record_use(soak.provider, &item->buffer, self->stream, &error));
  } else if (choice < 56) {
    probe(self->stream, item, true);
  } else {
    check_and_free(self, item);
  }
}

static bool all_has_happened(void) {
  for (unsigned deed = 0; deed < DEED_COUNT; ++deed)
    if (soak.counts[deed] == 0 && (deed != did_refusal || soak.limit != 0))
      return false;
  return true;
}

/* A slow machine gets up to a minute more, to do everything once. */
static void work(unsigned index, void *unused) {
  (void)unused;
  push_context(0);
  while (read_word(soak.fault) == 0 &&
         now_ns() < soak.end_ns + (all_has_happened() ? 0 : 60000 * MS))
    take_step(&soak.workers[index]);
  synchronize(soak.workers[index].stream);
  pop_context();
}

static void clear(struct worker *self, struct item *items, unsigned count) {
  for (struct item *item = items; item != items + count; ++item) {
    if (item->graph)
      CU(GraphExecDestroy(item->graph));
    else if (item->maker)
      check_and_free(self, item);
  }
  synchronize(self->stream);
}

/* Shows that the kernel runs, and that it can tell. */
static void require_kernel_to_notice(struct worker *self) {
  struct item item;
  CHECK(make(self, self->stream, &item));
  item.pattern += 2;
  check_and_free(self, &item);
  synchronize(self->stream);
  CHECK(read_word(soak.fault) != 0);
  *soak.fault = 0;
}

static void run_soak(bool limited) {
  const char *text = getenv("GOV_SOAK_SECONDS");
  const double seconds = text ? strtod(text, NULL) : running_on(CUDA) ? 180 : 1;
  CHECK(seconds > 0);
  soak = (struct soak){.largest = (running_on(CUDA) ? 64 : 8) * MiB, .fault = prepare_work()};
  soak.limit = limited ? 16 * soak.largest : 0;
  soak.provider = make_provider(soak.limit);
  for (unsigned i = 0; i < THREADS; ++i)
    soak.workers[i] = (struct worker){make_stream(soak.provider, i % 2 ? GOV_STREAM_NO_CAPTURE : 0),
                                      make_stream(soak.provider, 0),
                                      i * 7919 + 1,
                                      {{.maker = NULL}}};
  require_kernel_to_notice(&soak.workers[0]);
  soak.end_ns = now_ns() + (uint64_t)(seconds / 2 * 1e9);
  run_threads(THREADS, work, NULL);

  for (unsigned deed = 0; deed < DEED_COUNT; ++deed)
    printf("%s %" PRIu64 "; ", deed_names[deed], (uint64_t)soak.counts[deed]);
  const gov_stats end = stats(soak.provider);
  printf("pages moved %" PRIu64 "; peak MiB live %" PRIu64 ", committed %" PRIu64 "\n",
         end.pages_moved, end.peak_live_bytes / MiB, end.peak_committed_bytes / MiB);
  clear(&soak.workers[0], soak.buffers, SHELVES);
  clear(&soak.workers[0], soak.graphs, SHELVES);
  for (unsigned i = 0; i < THREADS; ++i)
    clear(&soak.workers[i], soak.workers[i].kept, KEPT);
  if (read_word(soak.fault) != 0)
    failed(__FILE__, __LINE__, "the contents at %#" PRIx64 " changed", read_word(soak.fault));
  CHECK(all_has_happened());
  CHECK(!limited || end.peak_committed_bytes <= soak.limit);
  EVENTUALLY(stats(soak.provider).graph_bytes == 0);
  wait_idle(soak.provider);
  trim(soak.provider);
  EQUAL(stats(soak.provider).live_buffers, 0);
  EQUAL(stats(soak.provider).committed_bytes, 0);
}

TEST(DRIVER, contents_survive_with_no_limit) { run_soak(false); }
TEST(DRIVER, contents_survive_at_a_limit) { run_soak(true); }
