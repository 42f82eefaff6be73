/* Groups whose members are all in this process. They meet only through the group's folder. */
#include "groups.h"

#include "eager.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

struct hoard {
  gov_provider *provider;
  gov_buffer buffers[4];
  unsigned count;
  atomic_uint calls;
};

static uint64_t give_one_buffer(void *context, uint64_t wanted) {
  struct hoard *hoard = context;
  (void)wanted;
  ++hoard->calls;
  if (hoard->count == 0)
    return 0;
  deallocate(hoard->provider, hoard->buffers[--hoard->count], NULL);
  return PAGE;
}

static void fill_hoard(struct hoard *hoard, gov_provider *provider, unsigned count) {
  *hoard = (struct hoard){.provider = provider, .count = count};
  for (unsigned i = 0; i < count; ++i)
    hoard->buffers[i] = hold(provider, PAGE, NULL, "cache");
  add_reclaimer(gov_provider_budget(provider), "cache", 0, give_one_buffer, hoard);
}

TEST(ANYWHERE, a_group_refuses_at_its_limit_and_names_who_holds_what) {
  make_group_folder();
  gov_provider *first = make_member("first\x1b[2J", 4 * PAGE, 0);
  gov_provider *second = make_member("second", 0, 0);
  hold(first, 3 * PAGE, NULL, "weights");
  hold(second, PAGE, NULL, "weights");
  const gov_allocation_request request = {
      .struct_size = sizeof request, .bytes = PAGE, .align = 256, .timeout_ns = PATIENT};
  gov_shortfall shortfall = {.struct_size = sizeof shortfall};
  gov_buffer buffer;
  REFUSED(OVER_BUDGET, "the limit of the group `g`",
          gov_provider_allocate_with(second, &request, &buffer, &shortfall, &error));
  char holders[128];
  (void)snprintf(holders, sizeof holders,
                 "`first?[2J` (pid %d) holds 6291456, `second` (this one) holds 2097152", getpid());
  CHECK(strstr(error.message, holders) != NULL);
  SAME(shortfall.budget, "g");
  CHECK(shortfall.committed_bytes == 4 * PAGE && shortfall.limit_bytes == 4 * PAGE);
  EQUAL(shortfall.missing_bytes, PAGE);
  REFUSED(OVER_BUDGET, holders, try_lease(gov_provider_budget(second), 1, 0));
}

TEST(ANYWHERE, a_member_gets_just_the_idle_pages_that_it_lacks_before_any_reclaimer_is_asked) {
  static struct hoard theirs;
  static struct hoard ours;
  make_group_folder();
  gov_provider *idle = make_member("idle", 8 * PAGE, 0);
  gov_provider *needy = make_member("needy", 0, 0);
  fill_hoard(&theirs, make_member("hoarder", 0, 0), 3);
  fill_hoard(&ours, needy, 1);
  make_idle(idle, 4 * PAGE);
  OK(claim_pages(needy, 3 * PAGE, 0, PATIENT));
  CHECK(stats(idle).committed_bytes <= PAGE);
  CHECK(theirs.calls == 0 && ours.calls == 0);
}

TEST(ANYWHERE, the_reclaimers_of_others_are_asked_after_a_members_own) {
  static struct hoard theirs;
  static struct hoard ours;
  make_group_folder();
  fill_hoard(&theirs, make_member("hoarder", 5 * PAGE, 0), 4);
  gov_provider *needy = make_member("needy", 0, 0);
  fill_hoard(&ours, needy, 1);
  REFUSED(OVER_BUDGET, "group", claim_pages(needy, PAGE, GOV_CLAIM_NO_RECLAIM, PATIENT));
  CHECK(theirs.calls == 0 && ours.calls == 0);
  OK(claim_pages(needy, PAGE, 0, PATIENT));
  CHECK(theirs.calls == 0 && ours.calls == 1);
  OK(claim_pages(needy, 3 * PAGE, 0, PATIENT));
  EQUAL(stats(theirs.provider).live_bytes, 2 * PAGE);
  REFUSED(OVER_BUDGET, "group", claim_pages(needy, 6 * PAGE, 0, PATIENT));
  EQUAL(stats(theirs.provider).live_bytes, 2 * PAGE); /* that could never have fitted */
}

/* Its own member goes on working, and meanwhile another frees a buffer. */
static uint64_t give_nothing_while_work_goes_on(void *context, uint64_t wanted) {
  struct hoard *hoard = context;
  (void)wanted;
  ++hoard->calls;
  hoard->buffers[1] = allocate(hoard->provider, KiB, NULL);
  gov_provider *other = NULL;
  OK(gov_buffer_find(hoard->buffers[0].address, &hoard->buffers[0], &other, &error));
  deallocate(other, hoard->buffers[0], NULL);
  return 0;
}

TEST(ANYWHERE, a_member_that_had_nothing_is_asked_again_if_the_group_has_changed_since) {
  static struct hoard last;
  make_group_folder();
  gov_provider *asked_first = make_member("asked first", 3 * PAGE, 0);
  last = (struct hoard){.provider = make_member("asked last", 0, 0)};
  last.buffers[0] = hold(asked_first, 2 * PAGE, NULL, "batch");
  hold(last.provider, KiB, NULL, "weights");
  add_reclaimer(gov_provider_budget(last.provider), "none", 0, give_nothing_while_work_goes_on,
                &last);
  const gov_status status = claim_pages(make_member("needy", 0, 0), PAGE, 0, PATIENT);
  free_after_test(last.buffers[1]);
  OK(status);
  EQUAL(last.calls, 1);
}

TEST(ANYWHERE, a_claim_that_may_not_reclaim_or_wait_still_asks_for_idle_pages) {
  make_group_folder();
  gov_provider *idle = make_member("idle", 4 * PAGE, 0);
  gov_provider *needy = make_member("needy", 0, 0);
  make_idle(idle, 4 * PAGE);
  OK(claim_pages(needy, PAGE, GOV_CLAIM_NO_RECLAIM, PATIENT));
  EVENTUALLY(claim_pages(needy, 4 * PAGE, 0, 0) == GOV_OK);
}

TEST(ANYWHERE, a_polled_claim_gets_a_neighbours_pages) {
  make_group_folder();
  make_idle(make_member("idle", 2 * PAGE, 0), 2 * PAGE);
  gov_budget *needy = gov_provider_budget(make_member("needy", 0, 0));
  const gov_claim_options options = {.struct_size = sizeof options, .timeout_ns = PATIENT};
  gov_waiter *waiter = NULL;
  gov_lease *lease = NULL;
  gov_status status = GOV_OK;
  OK(gov_waiter_create(NULL, &waiter, &error));
  EVENTUALLY((status = gov_poll_lease_take(waiter, needy, PAGE, &options, &lease, NULL, &error)) !=
             GOV_ERROR_NOT_READY);
  gov_lease_release(lease);
  gov_waiter_release(waiter);
  OK(status);
}

TEST(ANYWHERE, a_floor_is_reserved_and_nothing_within_it_is_taken) {
  static struct hoard theirs;
  make_group_folder();
  gov_provider *greedy = make_member("greedy", 6 * PAGE, 0);
  make_idle(greedy, 6 * PAGE);
  gov_provider *kept = make_member("kept", 0, 2 * PAGE);
  EQUAL(stats(greedy).committed_bytes, 4 * PAGE);
  REFUSED(OVER_BUDGET, "has a floor of 4194304", claim_pages(greedy, 5 * PAGE, 0, PATIENT));
  EQUAL(trim(greedy), 4 * PAGE);
  fill_hoard(&theirs, kept, 3);
  hold(greedy, 4 * PAGE, NULL, "weights");
  REFUSED(OVER_BUDGET, "group", claim_pages(greedy, PAGE, 0, PATIENT));
  CHECK(theirs.calls == 1 && stats(kept).live_bytes == 2 * PAGE);
  gov_provider *late = make_provider(0);
  REFUSED(OVER_BUDGET, "a floor of", gov_provider_configure(late, "group=g,floor=1", &error));
  load_survey(0);
  EQUAL(json_length("/processes"), 2);
}

TEST(HOST | FAKE, a_member_spills_only_what_its_neighbours_cannot_give) {
  static struct hoard theirs;
  make_group_folder();
  gov_provider *other = make_member("other", 4 * PAGE, 0);
  gov_provider *needy = make_member("needy", 0, 0);
  configure(needy, "spill", "1GiB");
  hold(other, PAGE, NULL, "weights");
  fill_hoard(&theirs, other, 1);
  make_idle(other, 2 * PAGE);
  hold(needy, 4 * PAGE, NULL, "batch");
  load_survey(PATIENT);
  EQUAL(surveyed("needy", "spilled_bytes"), PAGE);
  EQUAL(surveyed("needy", "committed_bytes"), 3 * PAGE);
  EQUAL(surveyed("other", "committed_bytes"), PAGE);
}

TEST(ANYWHERE, an_isolating_member_is_charged_and_refunded_with_each_buffer) {
  make_group_folder();
  gov_provider *isolating = make_member("isolating", PAGE, 0);
  gov_provider *other = make_member("other", 0, 0);
  configure(isolating, "isolate", "on");
  const gov_buffer buffer = hold(isolating, 100, NULL, "weights");
  REFUSED(OVER_BUDGET, "holds 100", claim_pages(other, PAGE, 0, PATIENT));
  deallocate(isolating, buffer, NULL);
  wait_idle(isolating);
  OK(claim_pages(other, PAGE, 0, 0));
  OK(claim_pages(isolating, 100, 0, PATIENT));
}

TEST(FAKE | ALONE, with_no_limit_a_full_device_is_shared_and_each_gpu_has_its_own_state) {
  make_group_folder();
  gov_provider *idle = make_provider(0);
  gov_provider *needy = make_provider(0);
  gov_provider *elsewhere = make_provider_on((gov_device){GOV_DEVICE_CUDA, 1}, 0);
  OK(gov_provider_configure(idle, "group=g,name=idle", &error));
  OK(gov_provider_configure(needy, "group=g,name=needy", &error));
  OK(gov_provider_configure(elsewhere, "group=g,group_limit=2MiB", &error));
  gov_lease *lease = NULL;
  const uint64_t most = device_free_bytes() / 4 * 3;
  const gov_buffer weights = hold(idle, most, NULL, "weights");
  REFUSED(OUT_OF_MEMORY, "the device of the group `g`", claim_pages(needy, most, 0, PATIENT));
  CHECK(strstr(error.message, "`idle`") != NULL);
  deallocate(idle, weights, NULL);
  OK(claim_pages(needy, most, 0, PATIENT));
  CHECK(stats(idle).committed_bytes < most / 2);
  REFUSED(OVER_BUDGET, "group",
          gov_lease_take(gov_provider_budget(elsewhere), 2 * PAGE, NULL, &lease, NULL, &error));
  load_survey(0);
  EQUAL(json_length("/groups"), 2);
  SAME(json_text("/groups/1/device_uuid"), "GPU-46616b65-2047-5055-2031-000000000000");
}

TEST(ANYWHERE, group_settings_apply_whole_or_not_at_all_and_are_read_back) {
  make_group_folder();
  gov_provider *first = make_member("first", 0, 0);
  gov_provider *provider = make_provider(0);
  REFUSED(INVALID_ARGUMENT, "needs `group`", gov_provider_configure(provider, "floor=1", &error));
  REFUSED(INVALID_ARGUMENT, "name must be", gov_provider_configure(provider, "group=../g", &error));
  REFUSED(UNSUPPORTED, "pinned", gov_provider_configure(make_pinned(0), "group=g", &error));
  REFUSED(INVALID_ARGUMENT, "trace",
          gov_provider_configure(provider, "group=g,group_limit=2MiB,trace=/no/such/x", &error));
  OK(claim_pages(first, 2 * PAGE, 0, 0));
  load_survey(0);
  EQUAL(json_length("/processes"), 1);

  OK(gov_provider_configure(provider, "group=g, group_limit=8MiB, floor=2M, name='a,\"b'", &error));
  char *text = NULL;
  OK(gov_provider_settings(provider, &text, &error));
  CHECK(strstr(text, "name=\"a,\"\"b\",group=\"g\",group_limit=8MiB,floor=2MiB") != NULL);
  OK(gov_provider_configure(provider, text, &error));
  gov_text_free(text);
  REFUSED(ALREADY_SERVING, "stays", gov_provider_configure(provider, "group=other", &error));
  REFUSED(INVALID_ARGUMENT, "has a limit of 8388608",
          gov_provider_configure(make_provider(0), "group=g,group_limit=1GiB", &error));
  REFUSED(OVER_BUDGET, "of 8388608", claim_pages(first, 8 * PAGE, 0, PATIENT));
  OK(gov_provider_configure(provider, "group_limit=16MiB,floor=none", &error));
  OK(claim_pages(first, 8 * PAGE, 0, PATIENT));
}

TEST(ANYWHERE, a_limit_lasts_as_long_as_the_group_has_members) {
  make_group_folder();
  gov_provider *founder = make_member("founder", PAGE, 0);
  gov_provider *heir = make_member("heir", 0, 0);
  drop_provider(founder);
  REFUSED(OVER_BUDGET, "group", claim_pages(heir, 2 * PAGE, 0, PATIENT));
  drop_provider(heir);
  EVENTUALLY(files_in_group_folder() == 1);
  EVENTUALLY((load_survey(0), json_length("/groups") == 0));
  OK(claim_pages(make_member("newcomer", 0, 0), 2 * PAGE, 0, 0));
}

TEST(ANYWHERE, an_operator_sees_members_changes_limits_trims_and_fetches_reports) {
  make_group_folder();
  gov_provider *member = make_member("server", 8 * PAGE, 0);
  hold(member, PAGE, NULL, "weights");
  make_idle(member, 5 * PAGE);
  load_survey(PATIENT);
  CHECK(surveyed("server", "pid") == (uint64_t)getpid() &&
        surveyed("server", "live_bytes") == PAGE);
  CHECK(surveyed("server", "committed_bytes") == 6 * PAGE);
  SAME(json_text("/processes/0/tags/0/tag_name"), "weights");
  const uint64_t id = surveyed("server", "member");

  OK(gov_group_set_limit(NULL, "g", NULL, 4 * PAGE, PATIENT, &error));
  EQUAL(stats(member).committed_bytes, 4 * PAGE);
  make_member("restarted", 8 * PAGE, 0); /* with the limit from before */
  REFUSED(OVER_BUDGET, "of 8388608", claim_pages(member, 4 * PAGE, 0, PATIENT));
  OK(gov_member_set_limit(NULL, id, 3 * PAGE, PATIENT, &error));
  CHECK(stats(member).limit_bytes == 3 * PAGE && stats(member).committed_bytes <= 3 * PAGE);
  make_idle(member, 2 * PAGE);
  uint64_t released = 0;
  OK(gov_member_trim(NULL, id, PATIENT, &released, &error));
  CHECK(released == 2 * PAGE && stats(member).committed_bytes == PAGE);

  char *text = NULL;
  OK(gov_member_report(NULL, id, GOV_REPORT_LAST_REFUSAL, PATIENT, &text, &error));
  CHECK(json_load(text));
  gov_text_free(text);
  EQUAL(json_number("/process/pid"), getpid());
  SAME(json_text("/process/name"), "server");
  SAME(json_text("/process/group"), "g");
  SAME(json_text("/refusal/members/1/name"), "restarted");
  REFUSED(INVALID_ARGUMENT, "no group has", gov_member_trim(NULL, id + 1, PATIENT, NULL, &error));
  REFUSED(INVALID_ARGUMENT, "no members", gov_group_set_limit(NULL, "h", NULL, 1, 0, &error));
}

static uint64_t trim_from_outside(const char *name) {
  uint64_t released = 0;
  load_survey(0);
  OK(gov_member_trim(NULL, surveyed(name, "member"), PATIENT, &released, &error));
  return released;
}

/* The program cannot know when an operator acts, so it may be beginning a capture just then. */
TEST(FAKE, an_operators_trim_records_no_event_on_a_stream_that_may_be_captured) {
  make_group_folder();
  gov_provider *member = make_member("member", 0, 0);
  gov_stream *stream = make_stream(member, 0);
  CHECK(raw(stream) != NULL);                /* with its handle, the host could capture it */
  for (int frees = 0; frees < 2000; ++frees) /* the later ones get no fence */
    deallocate(member, allocate(member, KiB, stream), stream);
  const uint64_t recorded = fake()->calls("cuEventRecord");
  trim_from_outside("member");
  EQUAL(fake()->calls("cuEventRecord"), recorded);
}

static gov_status trim_a_pool(void *self, size_t keep, size_t *released, gov_error *failure) {
  (void)self, (void)keep, (void)failure;
  *released = 5000;
  return GOV_OK;
}

TEST(HOST | FAKE, an_operators_trim_releases_all_that_the_members_own_would) {
  make_group_folder();
  gov_provider *spilling = make_member("spilling", PAGE, 0);
  gov_stream *stream = make_stream(spilling, GOV_STREAM_NO_CAPTURE);
  configure(spilling, "spill", "1GiB");
  deallocate(spilling, allocate(spilling, 2 * PAGE, stream), stream);
  deallocate(spilling, allocate(spilling, PAGE, stream), stream);
  EQUAL(stats(spilling).spill_committed_bytes, PAGE);
  trim_from_outside("spilling");
  EQUAL(stats(spilling).committed_bytes, 0);
  EQUAL(stats(spilling).spill_committed_bytes, 0);

  gov_allocator_vtable table = eager_vtable;
  table.trim = trim_a_pool;
  OK(gov_provider_set_allocator(make_member("pooled", 0, 0), &table, make_eager(), &error));
  EQUAL(trim_from_outside("pooled"), 5000);
}

static uint64_t checksum_of(const uint64_t record[64]) {
  uint64_t sum = 0xcbf29ce484222325;
  for (int i = 1; i < 64; ++i) {
    sum = (sum ^ record[i]) * 0x100000001b3;
    sum ^= sum >> 32;
  }
  return sum;
}

/* The offsets are those of docs/contributing/group-protocol.md, which later releases must keep. */
TEST(ANYWHERE, the_ledger_is_private_and_has_the_documented_format) {
  make_group_folder();
  hold(make_member("ab", 8 * PAGE, 2 * PAGE), PAGE, NULL, "weights");
  load_survey(PATIENT);
  const int file = open_ledger();
  uint64_t words[128];
  struct stat status;
  CHECK(pread(file, words, sizeof words, 0) == sizeof words && fstat(file, &status) == 0);
  close(file);
  CHECK((status.st_mode & 0777) == 0600 && status.st_size == 66048);
  CHECK(memcmp(words, "govgroup\1\0\0\0", 12) == 0);
  const uint64_t *record = words + 64;
  const uint64_t expected[] = {2 * PAGE, PAGE, 2 * PAGE, 1, 8 * PAGE, 8 * PAGE, PAGE};
  CHECK(record[2] == surveyed("ab", "member") && record[3] == (uint64_t)getpid());
  CHECK(memcmp(record + 5, expected, sizeof expected) == 0);
  SAME((const char *)(record + 32), "ab");
  EQUAL(record[0], checksum_of(record));
}

/* Writes the record of the first member as it would be if that had been stopped with precedence. */
static void plant_precedence(uint64_t since_ns) {
  uint64_t record[64];
  const int file = open_ledger();
  CHECK(pread(file, record, sizeof record, 512) == sizeof record);
  record[15] = since_ns;
  record[0] = checksum_of(record);
  CHECK(pwrite(file, record, sizeof record, 512) == sizeof record);
  close(file);
}

TEST(ANYWHERE, a_claim_holds_back_for_a_member_with_precedence_and_is_then_served) {
  make_group_folder();
  make_member("first", 16 * PAGE, 0);
  gov_provider *member = make_member("second", 0, 0);
  load_survey(PATIENT);
  plant_precedence(now_ns() - 2000 * MS); /* it has run out */
  make_idle(member, PAGE);                /* a member that grows reads the ledger */
  OK(claim_pages(member, 2 * PAGE, 0, PATIENT));
  EQUAL(stats(member).waited_ns, 0);

  const uint64_t since_ns = now_ns();
  plant_precedence(since_ns);
  OK(claim_pages(member, 4 * PAGE, 0, 0));
  OK(claim_pages(member, 6 * PAGE, 0, 3 * MS));
  OK(claim_pages(member, 8 * PAGE, 0, PATIENT));
  CHECK(now_ns() - since_ns >= 1000 * MS);
}

TEST(ANYWHERE, precedence_holds_back_neither_a_waiting_claim_nor_one_that_needs_no_new_page) {
  make_group_folder();
  make_member("first", 16 * PAGE, 0);
  gov_provider *member = make_member("second", 0, 0);
  gov_region *region = make_region(member, (gov_region_options){.capacity_bytes = 4 * PAGE});
  resize(region, 4 * PAGE, NULL);
  make_idle(member, 2 * PAGE);
  load_survey(PATIENT);
  plant_precedence(now_ns());
  OK(claim_pages(member, 4 * PAGE, GOV_CLAIM_WAIT, PATIENT)); /* it reads the ledger as it grows */
  wait_idle(member);
  OK(claim_pages(member, 4 * PAGE, 0, PATIENT));
  resize(region, 0, NULL);
  REFUSED(OVER_BUDGET, "group", claim_pages(member, 17 * PAGE, 0, PATIENT));
  EQUAL(stats(member).waited_ns, 0);
}

/* Otherwise the others would count its bytes as free while the device still had them. */
TEST(ANYWHERE, a_member_releases_its_pages_before_it_leaves) {
  make_group_folder();
  gov_provider *member = make_member("member", 0, 0);
  make_idle(member, 2 * PAGE);
  const int file = open_ledger();
  drop_provider(member);
  EVENTUALLY((load_survey(0), json_length("/processes") == 0));
  uint64_t committed = 1;
  const ssize_t length = pread(file, &committed, sizeof committed, 512 + 48);
  close(file);
  CHECK(length == sizeof committed && committed == 0);
}

/* Only root can give a folder away. Any other user checks its own. */
TEST(HOST, a_member_that_runs_as_root_leaves_its_files_to_the_folders_owner) {
  const char *folder = make_group_folder();
  CHECK(chown(folder, 4321, 8765) == 0 || errno == EPERM || errno == EINVAL);
  struct stat of_folder;
  CHECK(chmod(folder, 0770) == 0 && stat(folder, &of_folder) == 0);
  make_member("member", 0, 0);
  load_survey(0);
  char paths[2][128];
  (void)snprintf(paths[0], sizeof paths[0], "%s/g@host.group", folder);
  (void)snprintf(paths[1], sizeof paths[1], "%s/%012llx.socket", folder,
                 (unsigned long long)surveyed("member", "member"));
  for (size_t i = 0; i < COUNT(paths); ++i) {
    struct stat status;
    CHECK(stat(paths[i], &status) == 0 && (status.st_mode & 0777) == 0660);
    CHECK(status.st_uid == of_folder.st_uid && status.st_gid == of_folder.st_gid);
  }
}

/* Otherwise a founder that was killed in between would lock the folder's other users out. */
TEST(HOST, a_ledger_has_its_permissions_before_it_has_its_name) {
  const char *folder = make_group_folder();
  const int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  CHECK(chmod(folder, 0770) == 0 && inotify_add_watch(watch, folder, IN_CREATE | IN_ATTRIB) >= 0);
  make_member("founder", 0, 0);
  _Alignas(struct inotify_event) char events[4096];
  const ssize_t length = read(watch, events, sizeof events);
  close(watch);
  uint32_t seen = 0;
  for (ssize_t at = 0; at < length;) {
    const struct inotify_event *event = (const void *)(events + at);
    seen |= event->len != 0 && strcmp(event->name, "g@host.group") == 0 ? event->mask : 0;
    at += (ssize_t)(sizeof *event + event->len);
  }
  EQUAL(seen, IN_CREATE);
}

TEST(HOST | FAKE, damaged_state_gives_errors_and_the_warm_path_never_reads_it) {
  static char whole[66048];
  make_group_folder();
  gov_provider *member = make_member("member", 64 * PAGE, 0);
  gov_stream *stream = make_stream(member, GOV_STREAM_NO_CAPTURE);
  deallocate(member, allocate(member, KiB, stream), stream);
  const int file = open_ledger();
  const struct {
    off_t cut_to, spoilt;
    gov_status status;
    const char *words;
  } cases[] = {{0, -1, GOV_ERROR_INTERNAL, "0 bytes instead"},
               {512, -1, GOV_ERROR_INTERNAL, "512 bytes instead"},
               {sizeof whole + 1, -1, GOV_ERROR_INTERNAL, "bytes instead"},
               {sizeof whole, 0, GOV_ERROR_INTERNAL, "does not start"},
               {sizeof whole, 8, GOV_ERROR_UNSUPPORTED, "format version 7"},
               {sizeof whole, 5000, GOV_ERROR_INTERNAL, "record 8 fails"}};
  for (size_t i = 0; i < COUNT(cases); ++i) {
    load_survey(PATIENT); /* so that the member has nothing left to write */
    EQUAL(pread(file, whole, sizeof whole, 0), sizeof whole);
    EQUAL(ftruncate(file, cases[i].cut_to), 0);
    CHECK(cases[i].spoilt < 0 || pwrite(file, "\7", 1, cases[i].spoilt) == 1);
    check_status(claim_pages(member, 4 * PAGE, 0, PATIENT), cases[i].status, cases[i].words,
                 __FILE__, __LINE__);
    EQUAL(gov_provider_configure(make_provider(0), "group=g", &error), cases[i].status);
    deallocate(member, allocate(member, KiB, stream), stream);
    load_survey(0);
    CHECK(strstr(json_text("/errors/0"), cases[i].words) != NULL);
    CHECK(ftruncate(file, sizeof whole) == 0 && pwrite(file, whole, sizeof whole, 0) > 0);
    OK(try_lease(gov_provider_budget(member), PAGE, 0));
  }
  close(file);
}
