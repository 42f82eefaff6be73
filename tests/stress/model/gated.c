/* Orders of events that need two gates on one stream, and that random steps seldom reach. */
#include "fixtures.h"
#include "work.h"

static unsigned long long *opened;

static void open_both(void *ticket) { raise_gate(opened, (uintptr_t)ticket); }

TEST(HOST | FAKE, a_stream_at_the_limit_takes_only_the_free_that_it_waits_for) {
  opened = prepare_work() + SHARED_WORDS - 1;
  const uint64_t first = read_word(opened) + 1, second = first + 1;
  gov_provider *provider = make_provider(16 * MiB);
  gov_stream *giver = make_stream(provider, 0), *taker = make_stream(provider, 0);
  const gov_buffer early = allocate(provider, 2 * MiB, giver);
  free_after_test(allocate(provider, 2 * MiB, giver));
  const gov_buffer late = allocate(provider, 12 * MiB, giver);
  after_test(open_both, (void *)(uintptr_t)second);
  queue_gate(giver, opened, first);
  deallocate(provider, early, giver);
  queue_gate(giver, opened, second);
  deallocate(provider, late, giver);

  const gov_buffer taken = free_after_test(allocate(provider, 2 * MiB, taker));
  gov_completion usable = 0;
  OK(gov_stream_mark(taker, &usable, &error));
  int32_t runs_ahead_of_the_free = 0;
  OK(gov_stream_query(taker, usable, &runs_ahead_of_the_free, &error));
  CHECK(!runs_ahead_of_the_free);
  raise_gate(opened, first);
  OK(gov_stream_wait(taker, usable, 20000 * MS, &error));
  CHECK(!overlap(taken, late));
}
