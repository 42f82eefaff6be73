/* Tickets between processes. A test with no device is the other process of the test after it. */
#include "tickets.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { to_parent = 100, small_buffers = 1500, small_bytes = 4000 };

static struct {
  pid_t id;
  int line;
} child;

static void put(int line, gov_ticket ticket) {
  EQUAL(send(line, &ticket, sizeof ticket, MSG_NOSIGNAL), sizeof ticket);
}

static gov_ticket get(int line) {
  gov_ticket ticket;
  EQUAL(recv(line, &ticket, sizeof ticket, MSG_WAITALL), sizeof ticket);
  return ticket;
}

static void wait_for_hang_up(int line) {
  char nothing = 0;
  EQUAL(read(line, &nothing, 1), 0);
}

static int wait_for_child(void) {
  int status = -1;
  EQUAL(waitpid(child.id, &status, 0), child.id);
  child.id = 0;
  return status;
}

static void end_child(void *unused) {
  (void)unused;
  if (child.id != 0 && kill(child.id, SIGKILL) == 0)
    wait_for_child();
  close(child.line);
}

static void start_child(char *test) {
  posix_spawn_file_actions_t actions;
  char *arguments[] = {"test", "--alone", test, NULL};
  int ends[2];
  EQUAL(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], to_parent);
  EQUAL(posix_spawn(&child.id, "/proc/self/exe", &actions, NULL, arguments, environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  child.line = ends[0];
  after_test(end_child, &child);
}

TEST(ALONE, opener_of_small_buffers) {
  static gov_shared *shared[small_buffers];
  gov_provider *provider = make_provider(PAGE);
  gov_stream *stream = make_stream(provider, 0);
  limit_descriptors(200);
  for (size_t i = 0; i < small_buffers; ++i) {
    const gov_ticket ticket = get(to_parent);
    OK(gov_shared_open(provider, &ticket, &shared[i], &error));
  }
  /* Three pages, and the two pairs of them that a buffer lies across. */
  CHECK(stats(provider).live_buffers <= 5);
  CHECK(stats(provider).committed_bytes == 0 && stats(provider).live_bytes == 0);
  for (size_t i = 0; i < small_buffers; ++i) {
    EQUAL(shared_byte(stream, shared[i], small_bytes - 1), (uint8_t)i);
    fill_shared(stream, shared[i], small_bytes, (uint8_t)(i + 1));
    gov_shared_release(shared[i]);
  }
  EQUAL(stats(provider).live_buffers, 0);
}

TEST(ANYWHERE, another_process_keeps_many_small_shared_buffers_open_and_writes_to_them) {
  static gov_buffer buffers[small_buffers];
  gov_provider *provider = make_shareable(0);
  gov_stream *stream = make_stream(provider, 0);
  for (size_t i = 0; i < small_buffers; ++i)
    buffers[i] = allocate_filled(provider, small_bytes, stream, (uint8_t)i);
  synchronize(stream);
  start_child("opener_of_small_buffers");
  for (size_t i = 0; i < small_buffers; ++i)
    put(child.line, ticket_of(provider, buffers[i]));
  EQUAL(wait_for_child(), 0);
  for (size_t i = 0; i < small_buffers; ++i) {
    CHECK(holds(stream, buffers[i], (uint8_t)(i + 1)));
    deallocate(provider, buffers[i], stream);
  }
}

/* It shares a buffer of sevens, and exits with that live once its parent has said something. Its
 * forked child outlives it, until the parent hangs up. */
TEST(ALONE, sharer_of_sevens) {
  gov_provider *provider = make_shareable(0);
  gov_stream *stream = make_stream(provider, 0);
  const gov_buffer buffer = allocate_filled(provider, 3 * MiB, stream, 7);
  synchronize(stream);
  gov_ticket ticket = ticket_of(provider, buffer);
  gov_shared *shared = open_ticket(provider, ticket);
  put(to_parent, ticket);
  get(to_parent);
  if (fork() == 0) {
    REFUSED(FORKED, "forked", gov_buffer_share(provider, &buffer, &ticket, &error));
    REFUSED(FORKED, "forked", gov_shared_open(provider, &ticket, &shared, &error));
    gov_shared_release(shared);
    put(to_parent, ticket);
    wait_for_hang_up(to_parent);
    _exit(0);
  }
  exit(0);
}

TEST(ANYWHERE, a_shared_buffer_outlives_its_exporter_but_the_ticket_does_not) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  for (int is_killed = 0; is_killed < 2; ++is_killed) {
    start_child("sharer_of_sevens");
    const gov_ticket ticket = get(child.line);
    gov_shared *shared = open_ticket(provider, ticket), *refused = NULL;
    if (is_killed) {
      EQUAL(kill(child.id, SIGKILL), 0);
    } else {
      put(child.line, ticket);
      get(child.line);
    }
    EQUAL(wait_for_child(), is_killed ? SIGKILL : 0);
    REFUSED(UNKNOWN_BUFFER, "has ended", gov_shared_open(provider, &ticket, &refused, &error));
    EQUAL(shared_byte(stream, shared, 3 * MiB - 1), 7);
    cancel_after_test(&child);
    end_child(NULL);
  }
}

/* It takes the whole of the importer's patience, so it runs on one device. */
TEST(HOST, opening_the_ticket_of_a_stopped_exporter_times_out) {
  gov_provider *provider = make_provider(0);
  gov_shared *refused = NULL;
  int status = 0;
  start_child("sharer_of_sevens");
  const gov_ticket ticket = get(child.line);
  EQUAL(kill(child.id, SIGSTOP), 0);
  CHECK(waitpid(child.id, &status, WUNTRACED) == child.id && WIFSTOPPED(status));
  REFUSED(TIMEOUT, "stopped", gov_shared_open(provider, &ticket, &refused, &error));
  EQUAL(kill(child.id, SIGCONT), 0);
  EQUAL(shared_byte(make_stream(provider, 0), open_ticket(provider, ticket), 0), 7);
}

struct crowd {
  gov_provider *provider;
  gov_ticket ticket;
};

static void open_and_release(unsigned index, void *argument) {
  const struct crowd *crowd = argument;
  (void)index;
  for (int round = 0; round < 10; ++round) {
    gov_shared *shared = NULL;
    OK(gov_shared_open(crowd->provider, &crowd->ticket, &shared, &error));
    CHECK(mapping_of(shared).bytes >= 3 * MiB);
    gov_shared_release(shared);
  }
}

TEST(ANYWHERE, many_threads_open_one_ticket_at_once) {
  start_child("sharer_of_sevens");
  struct crowd crowd = {make_provider(0), get(child.line)};
  run_threads(24, open_and_release, &crowd);
  EQUAL(stats(crowd.provider).live_buffers, 0);
}
