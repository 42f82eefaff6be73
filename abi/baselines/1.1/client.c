/* A host as it was built for one release. Each baseline keeps a copy, which is compiled with that
 * release's headers and run against every later library. It uses the host device, C and POSIX. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier): for mkdtemp and nftw */

#include <gov/gov.h>

#include <ftw.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gov_error error;

static void expect(int holds, const char *text) {
  if (!holds) {
    (void)fprintf(stderr, "expected %s (the last error: %s)\n", text, error.message);
    exit(1);
  }
}

#define EXPECT(condition) expect(condition, #condition)
#define OK(call) EXPECT((call) == GOV_OK)

/* A later library's struct may be longer, and it must neither read nor write past this one. */
#define GUARDED(type, name)                                                                        \
  struct {                                                                                         \
    type value;                                                                                    \
    unsigned char guard[512];                                                                      \
  }(name) = {.value = {.struct_size = sizeof(type)}};                                              \
  memset((name).guard, 0xa5, sizeof(name).guard)
#define INTACT(name) is_intact((name).guard, sizeof(name).guard)

static int is_intact(const unsigned char *guard, size_t size) {
  return guard[0] == 0xa5 && memcmp(guard, guard + 1, size - 1) == 0;
}

static const gov_device host = {GOV_DEVICE_HOST, 0};

struct calls {
  atomic_int allocations, releases, destructions, ordered;
};

static gov_status allocate(void *self, size_t bytes, size_t align, gov_address *out,
                           gov_error *failure) {
  if (align != 64) {
    (void)snprintf(failure->message, sizeof failure->message, "only 64 will do");
    failure->native_code = 42;
    return GOV_ERROR_UNSUPPORTED;
  }
  ++((struct calls *)self)->allocations;
  *out = (uintptr_t)aligned_alloc(align, bytes);
  return *out ? GOV_OK : GOV_ERROR_OUT_OF_MEMORY;
}

static gov_status deallocate(void *self, gov_address address, size_t bytes, size_t align,
                             gov_error *failure) {
  EXPECT(bytes == 4096 && align == 64 && failure != NULL);
  ++((struct calls *)self)->releases;
  free((void *)(uintptr_t)address);
  return GOV_OK;
}

static void device(void *self, gov_device *out) {
  (void)self;
  *out = host;
}

static void destroy(void *self) { ++((struct calls *)self)->destructions; }

static gov_provider *make_provider(uint64_t limit_bytes) {
  GUARDED(gov_provider_options, options);
  options.value.device = host;
  options.value.limit_bytes = limit_bytes;
  gov_provider *provider = NULL;
  OK(gov_provider_create(&options.value, &provider, &error));
  return provider;
}

static void round_trip(gov_provider *provider) {
  gov_stream *stream = NULL;
  gov_buffer buffer = {0};
  char text[6] = "";
  OK(gov_stream_create(provider, GOV_STREAM_NO_CAPTURE, &stream, &error));
  OK(gov_provider_allocate(provider, 4096, 64, stream, 0, &buffer, &error));
  EXPECT(buffer.bytes == 4096 && buffer.id != 0 && buffer.device.kind == GOV_DEVICE_HOST);
  OK(gov_stream_upload(stream, &buffer, 8, "older", 5, &error));
  OK(gov_stream_download(stream, text, &buffer, 8, 5, &error));
  OK(gov_stream_synchronize(stream, &error));
  EXPECT(strcmp(text, "older") == 0);

  GUARDED(gov_stats, stats);
  OK(gov_provider_stats(provider, &stats.value, &error));
  EXPECT(stats.value.live_bytes == 4096 && stats.value.allocations == 1);
  EXPECT(stats.value.struct_size == sizeof stats.value && INTACT(stats));

  OK(gov_provider_deallocate(provider, &buffer, stream, &error));
  EXPECT(gov_provider_deallocate(provider, &buffer, stream, &error) == GOV_ERROR_UNKNOWN_BUFFER);
  OK(gov_provider_wait_idle(provider, GOV_FOREVER, &error));
  gov_stream_release(stream);
}

static void use_the_arena(void) {
  gov_provider *provider = make_provider(64 << 20);
  EXPECT(gov_provider_commits_on_demand(provider) == 1);
  round_trip(provider);

  GUARDED(gov_allocation_request, request);
  GUARDED(gov_shortfall, shortfall);
  gov_buffer buffer;
  request.value.bytes = 128 << 20;
  request.value.align = 256;
  EXPECT(gov_provider_allocate_with(provider, &request.value, &buffer, &shortfall.value, &error) ==
         GOV_ERROR_OVER_BUDGET);
  EXPECT(shortfall.value.limit_bytes == 64 << 20 && INTACT(shortfall));
  EXPECT(strcmp(gov_status_name(error.status), "GOV_ERROR_OVER_BUDGET") == 0);
  gov_provider_release(provider);
}

static void use_a_pool_on_a_borrowed_stream(void) {
  gov_provider *provider = make_provider(0);
  gov_pool *pool = NULL;
  gov_buffer first, again;
  GUARDED(gov_allocation_request, request);
  request.value.bytes = 4096;
  request.value.align = 256;
  OK(gov_stream_borrow(provider, gov_stream_native(gov_provider_copy_stream(provider)),
                       GOV_STREAM_LASTING | GOV_STREAM_ANNOUNCES_CAPTURES, &request.value.stream,
                       &error));
  OK(gov_pool_create(provider, &pool, &error));
  gov_pool_retain(pool);
  gov_pool_release(pool);
  OK(gov_provider_begin_capture(provider, &error));
  OK(gov_pool_allocate(pool, &request.value, 0, &first, NULL, &error));
  OK(gov_provider_deallocate(provider, &first, request.value.stream, &error));
  OK(gov_provider_end_capture(provider, &error));
  EXPECT(gov_pool_free_bytes(pool) == 4096);
  OK(gov_pool_allocate(pool, &request.value, first.address, &again, NULL, &error));
  EXPECT(again.address == first.address);
  OK(gov_provider_deallocate(provider, &again, NULL, &error));

  GUARDED(gov_stats, stats);
  OK(gov_provider_reset_peaks(provider, &error));
  OK(gov_provider_stats(provider, &stats.value, &error));
  EXPECT(stats.value.peak_live_bytes == 0 && stats.value.graph_bytes == 4096 && INTACT(stats));
  gov_pool_release(pool);
  gov_stream_release(request.value.stream);
  gov_provider_release(provider);
}

static void charge_a_tenant(void) {
  gov_provider *provider = make_provider(0);
  gov_buffer buffer, refused;
  GUARDED(gov_budget_options, options);
  options.value.parent = gov_provider_budget(provider);
  options.value.limit_bytes = 4096;
  GUARDED(gov_allocation_request, request);
  request.value.bytes = 4096;
  request.value.align = 256;
  OK(gov_budget_create(&options.value, &request.value.budget, &error));
  OK(gov_provider_allocate_with(provider, &request.value, &buffer, NULL, &error));
  EXPECT(gov_provider_allocate_with(provider, &request.value, &refused, NULL, &error) ==
         GOV_ERROR_OVER_BUDGET);

  GUARDED(gov_claim_counts, counts);
  OK(gov_budget_read_counts(request.value.budget, &counts.value, &error));
  EXPECT(counts.value.refusals == 1 && INTACT(counts));
  OK(gov_provider_tag_counts(provider, 0, &counts.value, &error));
  EXPECT(counts.value.refusals == 1 && INTACT(counts));
  gov_budget *child = NULL;
  gov_tag tag = 1;
  size_t count = 0;
  OK(gov_budget_list_children(options.value.parent, &child, 1, &count, &error));
  EXPECT(count == 1 && child == request.value.budget);
  gov_budget_release(child);
  OK(gov_provider_list_tags(provider, &tag, 1, &count, &error));
  EXPECT(count == 1 && tag == 0);
  GUARDED(gov_metrics_request, all);
  all.value.providers = &provider;
  all.value.provider_count = 1;
  char *text = NULL;
  OK(gov_metrics_text(&all.value, &text, &error));
  EXPECT(strstr(text, "\ngov_budget_refusals_total{budget=\"budget\",") != NULL);
  gov_text_free(text);
  OK(gov_provider_deallocate(provider, &buffer, NULL, &error));

  GUARDED(gov_region_options, growing);
  growing.value.capacity_bytes = 8 << 20;
  growing.value.budget = request.value.budget;
  gov_region *region = NULL;
  OK(gov_region_create(provider, &growing.value, &region, &error));
  EXPECT(gov_region_resize(region, 8 << 20, NULL, NULL, NULL, &error) == GOV_ERROR_OVER_BUDGET);
  gov_region_release(region);
  gov_budget_release(request.value.budget);
  gov_provider_release(provider);
}

static void spill_and_come_back(void) {
  gov_provider *provider = make_provider(1 << 21);
  gov_buffer buffer;
  GUARDED(gov_spill_options, options);
  options.value.limit_bytes = 1 << 21;
  OK(gov_provider_set_spill(provider, &options.value, &error));
  OK(gov_tag_allow_spill(1, 0, &error));
  EXPECT(gov_provider_allocate(provider, 1 << 22, 256, NULL, 1, &buffer, &error) ==
         GOV_ERROR_OVER_BUDGET);
  OK(gov_provider_allocate(provider, 1 << 22, 256, NULL, 0, &buffer, &error));
  uint64_t moved = 0;
  OK(gov_provider_set_limit(provider, 0, &error));
  OK(gov_provider_unspill(provider, &moved, NULL, &error));
  EXPECT(moved == 1 << 21);
  OK(gov_provider_deallocate(provider, &buffer, NULL, &error));
  gov_provider_release(provider);
}

static void count_pages_and_spills(void) {
  gov_provider *provider = make_provider(0);
  gov_buffer buffer;
  OK(gov_provider_configure(provider, "limit=2MiB, largest_page=2MiB, spill=2MiB", &error));
  GUARDED(gov_allocation_request, request);
  request.value.flags = GOV_CLAIM_NO_SPILL;
  request.value.bytes = 1 << 22;
  request.value.align = 256;
  EXPECT(gov_provider_allocate_with(provider, &request.value, &buffer, NULL, &error) ==
         GOV_ERROR_OVER_BUDGET);
  OK(gov_provider_allocate(provider, 1 << 22, 256, NULL, 0, &buffer, &error));
  GUARDED(gov_stats, stats);
  OK(gov_provider_stats(provider, &stats.value, &error));
  EXPECT(stats.value.pages_created > stats.value.pages_released);
  EXPECT(stats.value.created_bytes >= 1 << 21 && stats.value.spill_limit_bytes == 1 << 21);
  EXPECT(stats.value.spilled_bytes == 1 << 21 && stats.value.spills == 1 && INTACT(stats));
  OK(gov_provider_deallocate(provider, &buffer, NULL, &error));
  gov_provider_release(provider);
}

static void share_and_copy(void) {
  gov_provider *provider = make_provider(0), *importer = make_provider(0);
  gov_stream *stream = gov_provider_copy_stream(provider);
  gov_buffer from, to;
  OK(gov_provider_configure(provider, "shareable=on", &error));
  OK(gov_provider_allocate(provider, 6, 256, stream, 0, &from, &error));
  OK(gov_provider_allocate(provider, 6, 256, stream, 0, &to, &error));
  OK(gov_stream_upload(stream, &from, 0, "twice", 6, &error));
  OK(gov_copy_between_devices(stream, to.address, &host, from.address, &host, 6, &error));
  OK(gov_stream_synchronize(stream, &error));

  gov_ticket ticket;
  gov_shared *shared = NULL;
  OK(gov_buffer_share(provider, &to, &ticket, &error));
  OK(gov_shared_open(importer, &ticket, &shared, &error));
  EXPECT(strcmp((const char *)(uintptr_t)gov_shared_address(shared), "twice") == 0);
  gov_shared_release(shared);
  OK(gov_provider_deallocate(provider, &from, stream, &error));
  OK(gov_provider_deallocate(provider, &to, stream, &error));
  gov_provider_release(importer);
  gov_provider_release(provider);
}

static void count_a_notice(void *notices) { ++*(atomic_int *)notices; }

static void poll_a_claim_until_there_is_room(void) {
  static atomic_int notices;
  gov_provider *provider = make_provider(4096);
  gov_budget *budget = gov_provider_budget(provider);
  GUARDED(gov_waiter_options, options);
  options.value.notify = count_a_notice;
  options.value.context = &notices;
  GUARDED(gov_claim_options, claim);
  claim.value.flags = GOV_CLAIM_WAIT;
  claim.value.timeout_ns = GOV_FOREVER;
  gov_waiter *waiter = NULL;
  gov_lease *holder = NULL, *lease = NULL;
  OK(gov_waiter_create(&options.value, &waiter, &error));
  OK(gov_lease_take(budget, 4096, NULL, &holder, NULL, &error));
  EXPECT(gov_poll_lease_take(waiter, budget, 1024, &claim.value, &lease, NULL, &error) ==
         GOV_ERROR_NOT_READY);
  gov_lease_release(holder);
  while (notices == 0)
    sched_yield();
  OK(gov_poll_lease_take(waiter, budget, 1024, &claim.value, &lease, NULL, &error));
  OK(gov_poll_lease_grow(waiter, lease, 1024, &claim.value, NULL, &error));
  EXPECT(gov_lease_bytes(lease) == 2048);
  gov_lease_release(lease);
  gov_waiter_release(waiter);
  gov_provider_release(provider);
}

/* Nothing here has to wait, so each first poll gives the result. */
static void poll_each_other_call(void) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = gov_provider_copy_stream(provider);
  gov_waiter *waiter = NULL;
  OK(gov_waiter_create(NULL, &waiter, &error));
  OK(gov_poll_idle(waiter, provider, GOV_FOREVER, &error));
  OK(gov_provider_sleep(provider, NULL, NULL, &error));
  OK(gov_poll_wake(waiter, provider, NULL, NULL, &error));

  gov_completion completion;
  OK(gov_stream_mark(stream, &completion, &error));
  OK(gov_stream_wait(stream, completion, GOV_FOREVER, &error));
  OK(gov_poll_completion(waiter, stream, completion, GOV_FOREVER, &error));

  GUARDED(gov_allocation_request, request);
  request.value.bytes = 4096;
  request.value.align = 256;
  request.value.stream = stream;
  gov_buffer plain, pooled;
  gov_pool *pool = NULL;
  OK(gov_pool_create(provider, &pool, &error));
  OK(gov_poll_allocate(waiter, provider, &request.value, &plain, NULL, &error));
  OK(gov_poll_pool_allocate(waiter, pool, &request.value, 0, &pooled, NULL, &error));

  GUARDED(gov_region_options, options);
  options.value.capacity_bytes = 8 << 20;
  gov_region *region = NULL;
  OK(gov_region_create(provider, &options.value, &region, &error));
  OK(gov_poll_region_resize(waiter, region, 4096, NULL, NULL, NULL, &error));
  gov_region_release(region);
  OK(gov_provider_deallocate(provider, &plain, stream, &error));
  OK(gov_provider_deallocate(provider, &pooled, stream, &error));
  gov_pool_release(pool);
  gov_waiter_release(waiter);
  gov_provider_release(provider);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  (void)remove(path);
  return 0;
}

static void join_a_group(void) {
  char folder[] = "/tmp/gov-client-XXXXXX";
  EXPECT(mkdtemp(folder) != NULL);
  gov_provider *provider = make_provider(0);
  GUARDED(gov_group_options, options);
  options.value.group = "clients";
  options.value.folder = folder;
  options.value.limit_bytes = 64 << 20;
  OK(gov_provider_join_group(provider, &options.value, &error));

  char *text = NULL;
  OK(gov_group_survey(folder, "clients", GOV_FOREVER, &text, &error));
  const char *key = strstr(text, "\"member\":");
  EXPECT(key != NULL);
  const uint64_t member = strtoull(key + strlen("\"member\":"), NULL, 10);
  gov_text_free(text);
  OK(gov_member_set_limit(folder, member, 32 << 20, GOV_FOREVER, &error));
  OK(gov_member_trim(folder, member, GOV_FOREVER, NULL, &error));
  OK(gov_member_report(folder, member, GOV_REPORT_NOW, GOV_FOREVER, &text, &error));
  EXPECT(strstr(text, "\"gov-report\"") != NULL);
  gov_text_free(text);

  gov_buffer buffer;
  OK(gov_group_set_limit(folder, "clients", NULL, 8 << 20, GOV_FOREVER, &error));
  EXPECT(gov_provider_allocate(provider, 16 << 20, 256, NULL, 0, &buffer, &error) ==
         GOV_ERROR_OVER_BUDGET);
  gov_provider_release(provider);
  EXPECT(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

static gov_status allocate_on_stream(void *self, size_t bytes, size_t align,
                                     gov_native_stream stream, gov_address *out,
                                     gov_error *failure) {
  (void)stream;
  ++((struct calls *)self)->ordered;
  return allocate(self, bytes, align, out, failure);
}

/* round_trip has waited for its stream, so the memory can go at once. */
static gov_status deallocate_on_stream(void *self, gov_address address, size_t bytes, size_t align,
                                       gov_native_stream stream, gov_error *failure) {
  (void)stream;
  ++((struct calls *)self)->ordered;
  return deallocate(self, address, bytes, align, failure);
}

static gov_status trim(void *self, size_t keep_bytes, size_t *released_bytes, gov_error *failure) {
  (void)self, (void)failure;
  *released_bytes = keep_bytes + 1;
  return GOV_OK;
}

static void inject_an_ordered_allocator(void) {
  static struct calls calls;
  GUARDED(gov_allocator_vtable, table);
  table.value.flags = GOV_ALLOCATOR_BARE_STREAM_CALLS;
  table.value.allocate = allocate;
  table.value.deallocate = deallocate;
  table.value.device = device;
  table.value.allocate_on_stream = allocate_on_stream;
  table.value.deallocate_on_stream = deallocate_on_stream;
  table.value.trim = trim;
  gov_provider *provider = make_provider(0);
  OK(gov_provider_set_allocator(provider, &table.value, &calls, &error));
  round_trip(provider);
  uint64_t released = 0;
  OK(gov_provider_trim(provider, 41, &released, &error));
  EXPECT(calls.ordered == 2 && released == 42);
  gov_provider_release(provider);
}

static void inject_an_allocator(void) {
  static struct calls calls;
  GUARDED(gov_allocator_vtable, vtable);
  vtable.value.allocate = allocate;
  vtable.value.deallocate = deallocate;
  vtable.value.device = device;
  vtable.value.destroy = destroy;
  gov_provider *provider = make_provider(0);
  OK(gov_provider_set_allocator(provider, &vtable.value, &calls, &error));
  EXPECT(gov_provider_commits_on_demand(provider) == 0);
  round_trip(provider);

  gov_buffer buffer;
  EXPECT(gov_provider_allocate(provider, 1, 8, NULL, 0, &buffer, &error) == GOV_ERROR_UNSUPPORTED);
  EXPECT(error.native_code == 42 && strstr(error.message, "only 64 will do") != NULL);
  OK(gov_provider_close(provider, 0, GOV_FOREVER, &error));
  EXPECT(calls.allocations == 1 && calls.releases == 1 && calls.destructions == 1);
  gov_provider_release(provider);
}

int main(void) {
  EXPECT(gov_abi_version() >> 16U == GOV_ABI_MAJOR && gov_abi_version() >= GOV_ABI_VERSION);
  GUARDED(gov_device_info, info);
  OK(gov_device_describe(&host, &info.value, &error));
  EXPECT((info.value.capabilities & GOV_CAPABILITY_VIRTUAL_MEMORY) != 0 && INTACT(info));
  use_the_arena();
  use_a_pool_on_a_borrowed_stream();
  charge_a_tenant();
  spill_and_come_back();
  count_pages_and_spills();
  share_and_copy();
  poll_a_claim_until_there_is_room();
  poll_each_other_call();
  join_a_group();
  inject_an_ordered_allocator();
  inject_an_allocator();
  return 0;
}
