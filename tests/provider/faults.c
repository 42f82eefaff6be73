/* A driver that fails, a device that dies, and addresses that run short. */
#include "eager.h"

TEST(FAKE | ALONE, a_page_that_cannot_be_given_back_is_quarantined) {
  const char *calls[] = {"cuMemUnmap", "cuMemRelease"};
  for (size_t i = 0; i < COUNT(calls); ++i) {
    gov_provider *provider = make_provider(8 * MiB);
    gov_buffer buffer = allocate(provider, 8 * MiB, NULL);
    deallocate(provider, buffer, NULL);
    fake()->fail_call(calls[i], 2, CUDA_ERROR_UNKNOWN);
    REFUSED(DRIVER, calls[i], gov_provider_trim(provider, 0, NULL, &error));
    trim(provider);
    const gov_stats now = stats(provider);
    CHECK(now.quarantined_bytes == 2 * MiB && now.committed_bytes == 2 * MiB);
    REFUSED(OVER_BUDGET, "limit", try_allocate(provider, 8 * MiB, NULL, &buffer));
    deallocate(provider, allocate(provider, 6 * MiB, NULL), NULL);
  }
}

TEST(FAKE, a_fence_that_fails_is_not_taken_for_complete_and_is_tried_again) {
  const char *calls[] = {"cuEventCreate", "cuEventRecord", "cuEventQuery"};
  for (size_t i = 0; i < COUNT(calls); ++i) {
    gov_provider *provider = make_provider(0);
    gov_stream *stream = make_stream(provider, 0);
    close_gate(stream);
    deallocate(provider, allocate_filled(provider, 4 * MiB, stream, 1), stream);
    fake()->fail_call(calls[i], 1, CUDA_ERROR_UNKNOWN);
    EQUAL(trim(provider), 0);
    open_gate();
    wait_idle(provider);
    EQUAL(trim(provider), 4 * MiB);
  }
}

TEST(FAKE | ALONE, with_little_address_space_a_smaller_reservation_is_used) {
  fake()->settings->largest_reservation = 4 * GiB;
  fake()->settings->address_bytes = 6 * GiB;
  gov_provider *provider = make_provider(0);
  gov_buffer held = allocate(provider, 3 * GiB, NULL);
  gov_buffer buffer = {0};
  REFUSED(OUT_OF_ADDRESS_SPACE, "address space", try_allocate(provider, 5 * GiB, NULL, &buffer));
  REFUSED(OUT_OF_ADDRESS_SPACE, "address space", try_allocate(provider, 3 * GiB, NULL, &buffer));
  deallocate(provider, held, NULL);
  deallocate(provider, allocate(provider, 4 * GiB, NULL), NULL);
  fake()->settings->largest_reservation = 0;
  REFUSED(OUT_OF_ADDRESS_SPACE, "address space", try_allocate(make_provider(0), 1, NULL, &buffer));
}

TEST(DRIVER | ALONE, a_dead_context_is_not_mistaken_for_a_full_one) {
  gov_provider *provider = make_provider(8 * MiB);
  gov_provider *injected = make_provider(0);
  const struct eager *eager = inject_eager(injected);
  gov_stream *stream = make_stream(provider, 0);
  gov_buffer buffers[] = {allocate(provider, 4 * MiB, stream), allocate(provider, 4 * MiB, stream),
                          allocate(injected, 64, NULL)};
  use_context();
  launch_fault(raw(stream));
  EQUAL(cu()->StreamSynchronize(raw(stream)), CUDA_ERROR_LAUNCH_FAILED);
  gov_buffer buffer = {0};
  REFUSED(DEVICE_LOST, "CUDA_ERROR_LAUNCH_FAILED",
          gov_provider_allocate(provider, 4 * MiB, 1, NULL, 0, &buffer, &error));
  deallocate(provider, buffers[0], stream);
  deallocate(provider, buffers[1], NULL);
  deallocate(injected, buffers[2], NULL);
  REFUSED(DEVICE_LOST, "lost", try_allocate(provider, 64, stream, &buffer));
  REFUSED(DEVICE_LOST, "lost", gov_provider_wait_idle(provider, GOV_FOREVER, &error));
  REFUSED(DEVICE_LOST, "lost", gov_stream_synchronize(stream, &error));
  EQUAL(stats(provider).failed_over_budget, 0);
  drop_provider(injected);
  EVENTUALLY(eager->destructions == 1);
  EQUAL(eager->releases, 1);
}

TEST(FAKE | ALONE, running_out_while_a_page_is_mapped_or_opened_is_a_full_device) {
  gov_provider *provider = make_provider(0), *neighbour = make_provider(0);
  deallocate(neighbour, allocate(neighbour, 40 * MiB, NULL), NULL);
  wait_idle(neighbour);
  fake()->settings->resident_bytes = 64 * MiB;
  free_after_test(allocate(provider, 40 * MiB, NULL));
  fake()->fail_call("cuMemMap", 1, CUDA_ERROR_OUT_OF_MEMORY);
  free_after_test(allocate(provider, 4 * MiB, NULL));

  gov_buffer refused;
  char *report = NULL;
  REFUSED(OUT_OF_MEMORY, "the device allows", try_allocate(provider, 40 * MiB, NULL, &refused));
  OK(gov_provider_report(provider, GOV_REPORT_LAST_REFUSAL, &report, &error));
  CHECK(report != NULL && stats(provider).failed_out_of_memory == 1);
  gov_text_free(report);
}
