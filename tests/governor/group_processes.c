/* Members that are killed and stopped. A test with no device is the child of those after it. */
#include "groups.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { board_descriptor = 100, most_children = 16, storm_pages = 24 };

/* What the children share with the test, apart from gov. */
struct board {
  _Atomic uint64_t pages; /* of live buffers; in a storm, each child has four bits for its own */
  atomic_uint ready, served, refused;
  atomic_bool forks;
};

static struct board *board;
static int board_file;
static pid_t children[most_children];

static void map_board(int file) {
  board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(board != MAP_FAILED);
}

static void end_children(void *unused) {
  (void)unused;
  for (unsigned i = 0; i < most_children; ++i)
    if (children[i] != 0 && kill(children[i], SIGKILL) == 0)
      waitpid(children[i], NULL, 0);
  memset(children, 0, sizeof children);
  munmap(board, sizeof *board);
  close(board_file);
}

static void set_up_children(void) {
  make_group_folder();
  board_file = memfd_create("board", MFD_CLOEXEC);
  EQUAL(ftruncate(board_file, sizeof *board), 0);
  map_board(board_file);
  after_test(end_children, children);
}

static void start_child(unsigned index, char *test) {
  posix_spawn_file_actions_t actions;
  char *arguments[] = {"test", "--alone", test, NULL};
  char number[16];
  (void)snprintf(number, sizeof number, "%u", index);
  setenv("GOV_TEST_CHILD", number, 1);
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, board_file, board_descriptor);
  EQUAL(posix_spawn(&children[index], "/proc/self/exe", &actions, NULL, arguments, environ), 0);
  posix_spawn_file_actions_destroy(&actions);
}

/* Fails if the child has ended by itself, as one does whose check has failed. */
static void stop_child(unsigned index) {
  int status = 0;
  EQUAL(kill(children[index], SIGSTOP), 0);
  EQUAL(waitpid(children[index], &status, WUNTRACED), children[index]);
  children[index] = WIFSTOPPED(status) ? children[index] : 0;
  CHECK(WIFSTOPPED(status));
}

static void kill_child(unsigned index) {
  EQUAL(kill(children[index], SIGKILL), 0);
  EQUAL(waitpid(children[index], NULL, 0), children[index]);
  children[index] = 0;
}

static unsigned become_child(void) {
  const char *number = getenv("GOV_TEST_CHILD");
  CHECK(number != NULL);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  map_board(board_descriptor);
  return (unsigned)strtoul(number, NULL, 10);
}

TEST(ALONE, member_with_idle_pages) {
  become_child();
  make_idle(make_member("child", 8 * PAGE, 0), 4 * PAGE);
  if (board->forks && fork() == 0) { /* it outlives its parent, until the test lets it go */
    ++board->ready;
    EVENTUALLY(!board->forks);
    _exit(0);
  }
  ++board->ready;
  pause();
}

TEST(ANYWHERE, a_member_gets_the_idle_pages_of_another_process) {
  set_up_children();
  start_child(0, "member_with_idle_pages");
  EVENTUALLY(board->ready == 1);
  OK(claim_pages(make_member("parent", 0, 0), 7 * PAGE, 0, PATIENT));
  load_survey(PATIENT);
  CHECK(surveyed("child", "committed_bytes") == PAGE);
  EQUAL(surveyed("child", "pid"), children[0]);
}

static int ledger;

/* Each process has its own fake GPU, so this makes the two behave as one. The child has slot 0. */
static int refuse_pages_until_the_child_gives(const char *function) {
  uint64_t committed = 0;
  const bool is_full = strcmp(function, "cuMemCreate") == 0 &&
                       pread(ledger, &committed, sizeof committed, 512 + 48) > 0 &&
                       committed > 2 * PAGE;
  return is_full ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

TEST(FAKE, a_member_on_a_full_device_gets_the_idle_pages_of_another_process) {
  set_up_children();
  start_child(0, "member_with_idle_pages");
  EVENTUALLY(board->ready == 1);
  gov_provider *member = make_member("parent", 0, 0);
  ledger = open_ledger();
  fake()->screen_calls(refuse_pages_until_the_child_gives);
  const gov_status status = claim_pages(member, PAGE, 0, PATIENT);
  fake()->screen_calls(NULL);
  close(ledger);
  OK(status);
  load_survey(0);
  EQUAL(surveyed("child", "committed_bytes"), 2 * PAGE);
}

TEST(HOST, a_killed_member_is_refunded_although_its_forked_child_lives_on) {
  set_up_children();
  board->forks = true;
  start_child(0, "member_with_idle_pages");
  EVENTUALLY(board->ready == 2);
  gov_provider *member = make_member("parent", 0, 0);
  kill_child(0);
  const gov_status status = claim_pages(member, 8 * PAGE, 0, 0);
  board->forks = false;
  OK(status);
}

TEST(HOST, a_stopped_member_keeps_its_bytes_and_keeps_nobody_from_those_of_others) {
  set_up_children();
  start_child(0, "member_with_idle_pages");
  EVENTUALLY(board->ready == 1);
  stop_child(0);
  make_idle(make_member("running", 0, 0), 3 * PAGE);
  gov_provider *member = make_member("parent", 0, 0);
  OK(claim_pages(member, 4 * PAGE, 0, GOV_FOREVER));
  const uint64_t waited_before = stats(member).waited_ns;
  REFUSED(OVER_BUDGET, "`child`", claim_pages(member, 5 * PAGE, 0, 50 * MS));
  CHECK(stats(member).waited_ns - waited_before < GOV_DEFAULT_TIMEOUT_NS);
  load_survey(10 * MS);
  const uint64_t id = surveyed("child", "member");
  REFUSED(TIMEOUT, "stopped", gov_member_trim(NULL, id, 10 * MS, NULL, &error));
  OK(gov_group_set_limit(NULL, "g", NULL, 9 * PAGE, 10 * MS, &error));
  OK(claim_pages(member, 5 * PAGE, 0, 0));

  /* The requests that it missed have been withdrawn. */
  EQUAL(kill(children[0], SIGCONT), 0);
  load_survey(PATIENT);
  EQUAL(surveyed("child", "committed_bytes"), 4 * PAGE);
}

/* Takes its pages on the board first, so that all members' live bytes always fit in the limit. */
static void use_pages_that_fit(gov_provider *member, uint64_t pages) {
  for (uint64_t live = board->pages;
       live + pages > storm_pages ||
       !atomic_compare_exchange_strong(&board->pages, &live, live + pages);
       live = board->pages)
    usleep(200);
  gov_buffer buffer;
  const gov_status status =
      gov_provider_allocate(member, pages * PAGE, 256, NULL, 0, &buffer, &error);
  ++*(status == GOV_OK ? &board->served : &board->refused);
  if (status == GOV_OK) {
    usleep(300);
    deallocate(member, buffer, NULL);
    wait_idle(member);
  }
  board->pages -= pages;
}

TEST(ALONE, busy_member) {
  uint32_t seed = become_child() + 1;
  gov_provider *member = make_member("child", 0, 0);
  ++board->ready;
  for (;; usleep(50))
    use_pages_that_fit(member, 1 + next_random(&seed) % 2);
}

TEST(HOST, a_large_claim_is_served_although_busy_members_keep_taking_the_room) {
  enum { busy = 11 };
  set_up_children();
  gov_provider *member = make_member("parent", storm_pages * PAGE, 0);
  for (unsigned i = 0; i < busy; ++i)
    start_child(i, "busy_member");
  EVENTUALLY(board->ready == busy);
  for (unsigned round = 0; round < 100; ++round) {
    use_pages_that_fit(member, 12);
    trim(member);
  }
  CHECK(board->served > 100);
  EQUAL(board->refused, 0);
}

static unsigned sum_of_pages(uint64_t pages) {
  unsigned sum = 0;
  for (; pages != 0; pages >>= 4)
    sum += pages & 15;
  return sum;
}

TEST(ALONE, member_in_a_storm) {
  const unsigned index = become_child();
  uint32_t seed = (uint32_t)getpid();
  gov_provider *member = make_member("child", storm_pages * PAGE, 0);
  if (index < 4) /* it may not fit */
    (void)gov_provider_configure(member, "floor=2MiB", &error);
  for (;;) {
    const uint64_t pages = 1 + next_random(&seed) % 6;
    const gov_allocation_request request = {
        .struct_size = sizeof request, .bytes = pages * PAGE, .align = 256, .timeout_ns = 20 * MS};
    gov_buffer buffer;
    const gov_status status = gov_provider_allocate_with(member, &request, &buffer, NULL, &error);
    if (status == GOV_ERROR_OVER_BUDGET) {
      ++board->refused;
      sleep_ms(1);
      continue;
    }
    OK(status);
    ++board->served;
    CHECK(sum_of_pages(board->pages += pages << 4 * index) <= storm_pages);
    sleep_ms(next_random(&seed) % 3);
    board->pages -= pages << 4 * index;
    deallocate(member, buffer, NULL);
    if (next_random(&seed) % 2 == 0)
      trim(member);
  }
}

/* A child is stopped before it is killed, so that its pages leave the board before gov's count. */
TEST(HOST, sixteen_members_under_random_kills_and_stops_never_pass_the_limit_or_leak) {
  bool is_stopped[most_children] = {0};
  uint32_t seed = (uint32_t)now_ns() | 1;
  set_up_children();
  gov_provider *member = make_member("parent", storm_pages * PAGE, 0);
  for (unsigned i = 0; i < most_children; ++i)
    start_child(i, "member_in_a_storm");
  const uint64_t give_up = now_ns() + 4 * PATIENT;
  for (unsigned blows = 0; blows < 200 || board->served < 500 || board->refused == 0; ++blows) {
    const unsigned i = next_random(&seed) % most_children;
    const bool kills = next_random(&seed) % 3 == 0;
    if (!is_stopped[i])
      stop_child(i);
    if (kills) {
      board->pages &= ~((uint64_t)15 << 4 * i);
      kill_child(i);
      start_child(i, "member_in_a_storm");
    } else if (is_stopped[i]) {
      EQUAL(kill(children[i], SIGCONT), 0);
    }
    is_stopped[i] = !kills && !is_stopped[i];
    load_survey(0);
    CHECK(json_length("/errors") == 0 && json_number("/groups/0/used_bytes") <= storm_pages * PAGE);
    CHECK(now_ns() < give_up);
    sleep_ms(3);
  }
  for (unsigned i = 0; i < most_children; ++i) {
    if (!is_stopped[i])
      stop_child(i);
  }
  for (unsigned i = 0; i < most_children; ++i)
    kill_child(i);
  OK(claim_pages(member, storm_pages * PAGE, 0, 0));
  load_survey(0);
  EQUAL(json_length("/processes"), 1);
  CHECK(files_in_group_folder() <= 2 + most_children); /* the ledger, and a socket for each slot */
}
