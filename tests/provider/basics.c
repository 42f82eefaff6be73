/* What a provider does out of the box: buffers, tags, statistics and look-up. */
#include "fixtures.h"

static void carry_a_pattern(gov_provider *provider) {
  static uint8_t sent[MiB];
  static uint8_t received[MiB];
  for (size_t i = 0; i < sizeof sent; ++i)
    sent[i] = (uint8_t)(i * 31 + i / 251);
  memset(received, 0, sizeof received);
  gov_stream *stream = gov_provider_compute_stream(provider);
  EQUAL(gov_provider_commits_on_demand(provider), 1);
  EQUAL(stats(provider).committed_bytes, 0);
  const gov_buffer buffer = allocate(provider, MiB, NULL);
  EQUAL(stats(provider).committed_bytes, 2 * MiB);
  OK(gov_stream_upload(stream, &buffer, 0, sent, MiB, &error));
  OK(gov_stream_download(stream, received, &buffer, 0, MiB, &error));
  synchronize(stream);
  EQUAL(memcmp(sent, received, MiB), 0);
  deallocate(provider, buffer, NULL);
}

TEST(ANYWHERE, the_arena_commits_on_demand_and_carries_a_pattern) {
  carry_a_pattern(make_provider(0));
}

TEST(DRIVER, no_options_mean_the_arena_on_cuda_device_0) {
  gov_provider *provider = NULL;
  gov_device device = {9, 9};
  OK(gov_provider_create(NULL, &provider, &error));
  OK(gov_provider_device(provider, &device, &error));
  CHECK(device.kind == GOV_DEVICE_CUDA && device.ordinal == 0);
  carry_a_pattern(provider);
  gov_provider_release(provider);
}

TEST(FAKE | ALONE, a_cuda_12_0_driver_is_enough) {
  fake()->settings->version = 12000;
  carry_a_pattern(make_provider(0));
}

TEST(ANYWHERE, the_version_and_the_names_match_the_header) {
  EQUAL(gov_abi_version(), 0x10001);
  assert_string_equal(gov_status_name(GOV_OK), "GOV_OK");
  assert_string_equal(gov_status_name(GOV_ERROR_OVER_BUDGET), "GOV_ERROR_OVER_BUDGET");
  assert_string_equal(gov_status_name(-5), "GOV_ERROR_UNKNOWN");
  for (gov_status status = 1; status <= GOV_ERROR_CAPTURING; ++status)
    assert_string_not_equal(gov_status_name(status), "GOV_ERROR_UNKNOWN");
}

TEST(ANYWHERE, a_device_describes_itself) {
  const gov_device device = test_device();
  gov_device_info info = {.struct_size = sizeof info};
  OK(gov_device_describe(&device, &info, &error));
  CHECK(info.name[0] != '\0' && info.total_bytes >= GiB);
  EQUAL(info.granule_bytes, 2 * MiB);
  CHECK(info.capabilities & GOV_CAPABILITY_VIRTUAL_MEMORY);
  EQUAL(info.driver_version >= 12000, running_on(DRIVER));
}

TEST(ANYWHERE, a_buffer_reports_what_was_asked_for_and_its_device) {
  gov_provider *provider = make_provider(0);
  const gov_buffer buffer = allocate(provider, 1001, NULL);
  EQUAL(buffer.bytes, 1001);
  EQUAL(buffer.device.kind, test_device().kind);
  EQUAL(stats(provider).live_bytes, 1001);
  deallocate(provider, buffer, NULL);
  EQUAL(stats(provider).live_bytes, 0);
}

TEST(ANYWHERE, empty_buffers_are_real_and_distinct) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  const gov_buffer a = allocate_filled(provider, 0, stream, 1);
  const gov_buffer b = allocate(provider, 0, stream);
  CHECK(a.id != 0 && b.id != 0 && a.id != b.id && a.address != b.address);
  EQUAL(stats(provider).live_buffers, 2);
  OK(gov_stream_upload(stream, &a, 0, NULL, 0, &error));
  deallocate(provider, a, stream);
  deallocate(provider, b, NULL);
  REFUSED(UNKNOWN_BUFFER, "freed already", gov_provider_deallocate(provider, &a, stream, &error));
}

TEST(ANYWHERE, every_power_of_two_alignment_holds) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  gov_buffer buffers[3][31];
  const uint64_t sizes[] = {1, 5000, 3 * MiB + 256};
  for (size_t s = 0; s < COUNT(sizes); ++s)
    for (unsigned bits = 0; bits < COUNT(buffers[s]); ++bits) {
      const uint64_t align = (uint64_t)1 << bits;
      OK(gov_provider_allocate(provider, sizes[s], align, stream, 0, &buffers[s][bits], &error));
      EQUAL(buffers[s][bits].address % (align < 256 ? 256 : align), 0);
      OK(gov_stream_fill(stream, &buffers[s][bits], 0, (uint8_t)(s * 32 + bits), sizes[s], &error));
    }
  CHECK(stats(provider).committed_bytes < 256 * MiB);
  for (size_t s = 0; s < COUNT(sizes); ++s)
    for (unsigned bits = 0; bits < COUNT(buffers[s]); ++bits) {
      CHECK(holds(stream, buffers[s][bits], (uint8_t)(s * 32 + bits)));
      deallocate(provider, buffers[s][bits], stream);
    }
}

static uint64_t live_under(gov_provider *provider, gov_tag tag) {
  gov_tag_stats out = {.struct_size = sizeof out};
  OK(gov_provider_tag_stats(provider, tag, &out, &error));
  return out.live_bytes;
}

TEST(ANYWHERE, tags_are_interned_by_name_and_counted_across_streams) {
  gov_tag weights = 0;
  gov_tag again = 0;
  gov_tag cache = 0;
  OK(gov_tag_intern("weights", &weights, &error));
  OK(gov_tag_intern("kv, \"cache\"", &cache, &error));
  OK(gov_tag_intern("weights", &again, &error));
  CHECK(weights != 0 && weights == again && weights != cache);
  assert_string_equal(gov_tag_name(cache), "kv, \"cache\"");
  CHECK(gov_tag_name(0) == NULL && gov_tag_name(GOV_MAX_TAGS) == NULL);

  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  gov_buffer buffers[3];
  OK(gov_provider_allocate(provider, 100, 1, stream, weights, &buffers[0], &error));
  OK(gov_provider_allocate(provider, 20, 1, NULL, weights, &buffers[1], &error));
  OK(gov_provider_allocate(provider, 3, 1, stream, GOV_MAX_TAGS - 1, &buffers[2], &error));
  EQUAL(live_under(provider, weights), 120);
  EQUAL(live_under(provider, GOV_MAX_TAGS - 1), 3);
  EQUAL(live_under(provider, cache), 0);
  for (size_t i = 0; i < COUNT(buffers); ++i)
    deallocate(provider, buffers[i], stream);
  EQUAL(live_under(provider, weights), 0);
}

TEST(ANYWHERE, statistics_follow_memory_from_live_to_pending_to_idle_to_gone) {
  gov_provider *provider = make_provider(64 * MiB);
  gov_stream *stream = make_stream(provider, 0);
  const gov_buffer kept = allocate(provider, 4 * MiB, stream);
  const gov_buffer freed = allocate(provider, 8 * MiB, stream);
  close_gate(stream);
  deallocate(provider, freed, stream);
  gov_stats now = stats(provider);
  CHECK(now.live_bytes == 4 * MiB && now.pending_bytes == 8 * MiB && now.idle_bytes == 0);
  CHECK(now.allocations == 2 && now.frees == 1 && now.limit_bytes == 64 * MiB);
  open_gate();
  wait_idle(provider);
  now = stats(provider);
  CHECK(now.pending_bytes == 0 && now.idle_bytes == 8 * MiB && now.committed_bytes == 12 * MiB);
  EQUAL(trim(provider), 8 * MiB);
  now = stats(provider);
  CHECK(now.committed_bytes == 4 * MiB && now.idle_bytes == 0);
  CHECK(now.peak_committed_bytes == 12 * MiB && now.peak_live_bytes == 12 * MiB);
  deallocate(provider, kept, stream);
}

TEST(ANYWHERE, any_address_in_a_live_buffer_finds_it_and_its_provider) {
  gov_provider *providers[] = {make_provider(0), make_provider(0)};
  gov_buffer buffers[400];
  uint32_t seed = 1;
  for (size_t i = 0; i < COUNT(buffers); ++i)
    buffers[i] =
        allocate(providers[i % 2], 1 + next_random(&seed) % (i % 10 ? 3000 : 9 * MiB), NULL);
  for (size_t i = 0; i < COUNT(buffers); i += 3)
    OK(gov_provider_deallocate_sync(providers[i % 2], &buffers[i], &error));
  for (size_t i = 0; i < COUNT(buffers); ++i) {
    const uint64_t offsets[] = {0, buffers[i].bytes / 2, buffers[i].bytes - 1};
    for (size_t o = 0; o < COUNT(offsets); ++o) {
      gov_buffer found = {0};
      gov_provider *owner = NULL;
      const gov_status status =
          gov_buffer_find(buffers[i].address + offsets[o], &found, &owner, &error);
      EQUAL(status, i % 3 == 0 ? GOV_ERROR_UNKNOWN_BUFFER : GOV_OK);
      CHECK(status != GOV_OK ||
            (owner == providers[i % 2] && memcmp(&found, &buffers[i], sizeof found) == 0));
    }
    if (i % 3 != 0)
      deallocate(providers[i % 2], buffers[i], NULL);
  }
  REFUSED(UNKNOWN_BUFFER, "0x40", gov_buffer_find(0x40, &buffers[0], NULL, &error));
}

TEST(ANYWHERE | ALONE, a_host_can_install_the_process_wide_provider_once) {
  const gov_device device = test_device();
  gov_provider *mine = make_provider(8 * MiB);
  gov_provider *global = NULL;
  OK(gov_provider_install_global(mine, &error));
  drop_provider(mine);
  OK(gov_provider_global(&device, &global, &error));
  CHECK(global == mine);
  EQUAL(stats(global).limit_bytes, 8 * MiB);
  gov_provider_release(global);
  REFUSED(ALREADY_SERVING, "process-wide", gov_provider_install_global(make_provider(0), &error));
}

TEST(ANYWHERE, reusing_a_completed_free_does_not_hide_a_pending_one) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  gov_buffer large = allocate(provider, 16 * MiB, stream);
  const gov_buffer between = allocate(provider, 2 * MiB, stream);
  const gov_buffer small = allocate(provider, 4 * MiB, stream);
  deallocate(provider, large, stream);
  wait_idle(provider);
  stats(provider);
  close_gate(stream);
  deallocate(provider, small, stream);
  large = allocate(provider, 16 * MiB, stream);
  EQUAL(stats(provider).pending_bytes, 4 * MiB);
  deallocate(provider, large, stream);
  deallocate(provider, between, stream);
}

TEST(ANYWHERE, buffers_aligned_as_frameworks_ask_are_reused_whole_and_leave_no_slivers) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  const uint64_t sizes[] = {1, 700, 20 * KiB + 1, 300 * KiB + 1, 3 * MiB + 1};
  for (size_t i = 0; i < COUNT(sizes); ++i) {
    gov_buffer first, second, again;
    OK(gov_provider_allocate(provider, sizes[i], 512, stream, 0, &first, &error));
    OK(gov_provider_allocate(provider, sizes[i], 512, stream, 0, &second, &error));
    free_after_test(second);
    CHECK(first.address % 512 == 0 && second.address % 512 == 0);
    const uint64_t idle = stats(provider).idle_bytes;
    EQUAL(idle % 512, 0);
    deallocate(provider, first, stream);
    OK(gov_provider_allocate(provider, sizes[i], 512, stream, 0, &again, &error));
    EQUAL(free_after_test(again).address, first.address);
  }
}
