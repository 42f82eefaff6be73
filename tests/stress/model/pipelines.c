/* Bounded memory: with streams that lag but keep up, the committed bytes stay near the most that
 * was in flight.
 *
 * One stream writes each item and another reads it. The reader has a gate before each item, which
 * the host opens a fixed number of items later. So the reader is never idle, and how far it lags
 * does not depend on the machine's speed. The host learns of its progress from the work itself,
 * since a completion of gov's would be a fence that the library did not have to ask for. */
#include "fixtures.h"
#include "work.h"

#include <inttypes.h>
#include <unistd.h>

enum { READERS = 2, MOST_LAG = 8, FIRST_WORD = SHARED_WORDS - 16 };

enum handover {
  FREE_ON_READER,
  FREE_ON_WRITER, /* with a recorded use */
  FREE_WITH_NO_STREAM,
  FREE_ON_READERS_IN_TURN,
  HANDOVERS
};
enum stream_kind { NEVER_CAPTURED, EXPOSED, STREAM_KINDS };

struct pipeline {
  enum handover handover;
  enum stream_kind stream_kind;
  uint64_t largest_item, lag, limit;
  bool sizes_vary, pinned;
};

struct run {
  gov_provider *provider;
  gov_stream *writer, *readers[READERS];
  uint64_t first_ticket;
};

static unsigned long long *opened, *fault, *progress;

static void open_all_gates(void *last_ticket) { raise_gate(opened, (uintptr_t)last_ticket); }

static gov_stream *make_stream_of_kind(gov_provider *provider, enum stream_kind kind,
                                       uint32_t flags) {
  gov_stream *stream =
      make_stream(provider, flags | (kind == NEVER_CAPTURED ? GOV_STREAM_NO_CAPTURE : 0));
  CHECK(gov_stream_native(stream) != 0);
  return stream;
}

static unsigned reader_of(const struct pipeline *pipeline, uint64_t ticket) {
  return pipeline->handover == FREE_ON_READERS_IN_TURN ? ticket % READERS : 0;
}

static void let_finish(const struct pipeline *pipeline, uint64_t ticket) {
  raise_gate(opened, ticket);
  const unsigned long long *read = &progress[reader_of(pipeline, ticket)];
  for (const uint64_t give_up = now_ns() + 20000 * MS; read_word(read) < ticket; usleep(10))
    if (now_ns() > give_up)
      failed(__FILE__, __LINE__, "an item waits for a later one's gate, with no reason to");
}

static void pass_item(const struct pipeline *pipeline, const struct run *run, uint64_t ticket,
                      uint64_t bytes) {
  const gov_buffer item = allocate(run->provider, bytes, run->writer);
  const struct probe write = {.address = item.address,
                              .bytes = bytes,
                              .stride = 512 * KiB,
                              .written = (unsigned)ticket,
                              .fault = fault};
  queue_probe(run->writer, write);

  gov_stream *reader = run->readers[reader_of(pipeline, ticket)];
  struct probe read = write;
  read.expected = write.written;
  read.written = 0;
  read.progress = &progress[reader_of(pipeline, ticket)];
  read.number = ticket;
  OK(gov_stream_join(reader, run->writer, &error));
  queue_gate(reader, opened, ticket);
  queue_probe(reader, read);

  if (pipeline->handover == FREE_ON_WRITER)
    OK(gov_provider_record_use(run->provider, &item, reader, &error));
  deallocate(run->provider, item,
             pipeline->handover == FREE_ON_WRITER        ? run->writer
             : pipeline->handover == FREE_WITH_NO_STREAM ? NULL
                                                         : reader);
}

static struct run begin_run(const struct pipeline *pipeline) {
  struct run run = {.first_ticket = read_word(opened) + 1};
  run.provider = pipeline->pinned ? make_pinned(pipeline->limit) : make_provider(pipeline->limit);
  run.writer = make_stream_of_kind(run.provider, pipeline->stream_kind, 0);
  const uint32_t flags = pipeline->handover == FREE_WITH_NO_STREAM ? GOV_STREAM_GUARDS_FREES : 0;
  for (unsigned i = 0; i < READERS; ++i)
    run.readers[i] = make_stream_of_kind(run.provider, pipeline->stream_kind, flags);
  return run;
}

static void end_run(const struct run *run) {
  wait_idle(run->provider);
  for (unsigned i = 0; i < READERS; ++i)
    drop_stream(run->readers[i]);
  drop_stream(run->writer);
  drop_provider(run->provider);
}

/* Reading a provider's statistics would ask for fences, and reading its budget's does not. */
static uint64_t committed_bytes(gov_provider *provider) {
  gov_budget_stats figures = {.struct_size = sizeof figures};
  OK(gov_budget_read_stats(gov_provider_budget(provider), &figures, &error));
  return figures.peak_used_bytes;
}

static void check_pipeline(struct pipeline pipeline, uint32_t *random) {
  const uint64_t in_flight = pipeline.lag * pipeline.largest_item;
  const uint64_t bound = 3 * in_flight + 3 * PAGE;
  /* Enough to pass the bound if a quarter of the bytes were never reused. */
  const uint64_t items = 6 * bound / pipeline.largest_item;
  const struct run run = begin_run(&pipeline);
  const uint64_t last_ticket = run.first_ticket + items - 1;
  after_test(open_all_gates, (void *)(uintptr_t)last_ticket);
  for (uint64_t ticket = run.first_ticket; ticket <= last_ticket; ++ticket) {
    if (ticket >= run.first_ticket + pipeline.lag)
      let_finish(&pipeline, ticket - pipeline.lag);
    const uint64_t less =
        pipeline.sizes_vary ? next_random(random) % (pipeline.largest_item / 2) : 0;
    pass_item(&pipeline, &run, ticket, pipeline.largest_item - less);
    if (committed_bytes(run.provider) > bound)
      failed(__FILE__, __LINE__,
             "memory is not bounded: %" PRIu64 " bytes are committed for %" PRIu64
             " in flight, with handover %d, stream kind %d, lag %" PRIu64 ", limit %" PRIu64 "%s%s",
             committed_bytes(run.provider), in_flight, pipeline.handover, pipeline.stream_kind,
             pipeline.lag, pipeline.limit, pipeline.sizes_vary ? ", varying sizes" : "",
             pipeline.pinned ? ", pinned" : "");
  }
  cancel_after_test((void *)(uintptr_t)last_ticket);
  raise_gate(opened, last_ticket);
  end_run(&run);
  EQUAL(read_word(fault), 0);
}

TEST(ANYWHERE, a_pipeline_commits_little_more_than_it_has_in_flight) {
  static const uint64_t sizes[] = {32 * KiB, 384 * KiB, MiB, 4 * MiB};
  opened = prepare_work() + FIRST_WORD;
  fault = opened + 1;
  progress = fault + 1;
  uint32_t random = (uint32_t)setting("GOV_MODEL_SEED", 1) * 2654435761U;
  for (enum handover handover = 0; handover < HANDOVERS; ++handover) {
    for (enum stream_kind kind = 0; kind < STREAM_KINDS; ++kind) {
      for (size_t size = 0; size < COUNT(sizes); ++size) {
        struct pipeline pipeline = {handover, kind, .largest_item = sizes[size]};
        pipeline.lag = 2 + next_random(&random) / 256 % (MOST_LAG - 1);
        /* With few small items in flight, the bound would be mostly its slack for pages. */
        pipeline.lag *= sizes[size] < MiB ? 5 : 1;
        pipeline.sizes_vary = next_random(&random) / 256 % 2 == 0;
        /* A limit that is far off changes how gov merges frees. */
        pipeline.limit = next_random(&random) / 256 % 3 == 0 ? 4 * GiB : 0;
        check_pipeline(pipeline, &random);
        if (sizes[size] == MiB) {
          pipeline.pinned = true;
          check_pipeline(pipeline, &random);
        }
      }
    }
  }
}
