/* Resetting the peaks, and the counts of pages. */
#include "fixtures.h"

static void reset_peaks(gov_provider *provider) { OK(gov_provider_reset_peaks(provider, &error)); }

TEST(ANYWHERE, a_reset_lowers_the_peaks_to_the_present_figures_and_they_rise_again) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, GOV_STREAM_NO_CAPTURE);
  free_after_test(allocate(provider, 1000, stream));
  deallocate(provider, allocate(provider, 16 * MiB, stream), stream);
  const gov_stats high = stats(provider);
  reset_peaks(provider);
  EQUAL(high.peak_live_bytes, 16 * MiB + 1000);
  EQUAL(stats(provider).peak_live_bytes, 1000);
  EQUAL(stats(provider).peak_committed_bytes, high.committed_bytes);

  wait_idle(provider);
  trim(provider);
  reset_peaks(provider);
  EQUAL(stats(provider).peak_committed_bytes, high.committed_bytes - 16 * MiB);
  deallocate(provider, allocate(provider, 4 * MiB, stream), stream);
  wait_idle(provider);
  trim(provider);
  EQUAL(stats(provider).peak_live_bytes, 4 * MiB + 1000);
  EQUAL(stats(provider).peak_committed_bytes, high.committed_bytes - 12 * MiB);

  gov_budget_stats budget = {.struct_size = sizeof budget};
  OK(gov_budget_read_stats(gov_provider_budget(provider), &budget, &error));
  EQUAL(budget.peak_used_bytes, high.peak_committed_bytes);
  REFUSED(INVALID_ARGUMENT, "provider", gov_provider_reset_peaks(NULL, &error));
}

TEST(ANYWHERE, after_a_reset_the_peak_is_exact_while_one_stream_allocates) {
  gov_provider *provider = make_provider(0);
  gov_stream *streams[] = {make_stream(provider, 0), make_stream(provider, 0), NULL};
  for (size_t i = 0; i < COUNT(streams); ++i)
    free_after_test(allocate(provider, 1000, streams[i]));
  reset_peaks(provider);
  deallocate(provider, allocate(provider, 500, streams[0]), streams[0]);
  EQUAL(stats(provider).peak_live_bytes, 3500);
}

TEST(ANYWHERE, the_pages_that_come_and_go_are_counted) {
  gov_provider *provider = make_provider(0);
  EQUAL(stats(provider).pages_created, 0);
  for (uint64_t round = 1; round <= 2; ++round) {
    const uint64_t earlier_pages = stats(provider).pages_created;
    deallocate(provider, allocate(provider, 6 * MiB, NULL), NULL);
    wait_idle(provider);
    const gov_stats held = stats(provider);
    CHECK(held.pages_created > earlier_pages && held.pages_released == earlier_pages);
    EQUAL(held.created_bytes, round * held.committed_bytes);
    trim(provider);
    reset_peaks(provider);
    EQUAL(stats(provider).pages_released, held.pages_created);
  }
}

TEST(ANYWHERE, a_caller_with_the_statistics_of_1_0_gets_none_of_the_later_fields) {
  gov_provider *provider = make_provider(0);
  free_after_test(allocate(provider, 1, NULL));
  gov_stats older = {.struct_size = offsetof(gov_stats, pages_created), .pages_created = 77};
  OK(gov_provider_stats(provider, &older, &error));
  CHECK(older.live_bytes == 1 && older.pages_created == 77 && older.created_bytes == 0);
}
