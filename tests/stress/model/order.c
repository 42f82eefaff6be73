/* What has run, what each stream is behind, and the gates that keep work from running. */
#include "model.h"

#include <inttypes.h>
#include <unistd.h>

static unsigned long long *progress, *opened, *fault;

static struct shut_gate {
  const struct track *track; /* null if it is open */
  uint64_t number;           /* of the first work behind it */
} gates[GATES];

/* Waits that gov must have added: `number` on `track` may not run before `first` has. */
static struct debt {
  const struct track *track;
  uint64_t number, address;
  struct clock first;
} debts[BUFFERS];

void begin_order(void) {
  progress = prepare_work();
  opened = progress + TRACKS;
  fault = opened + GATES;
  EACH(track, track, model.tracks) {
    const unsigned own = index_of(track);
    track->behind.at[own] = track->maybe_behind.at[own] = read_word(&progress[own]);
  }
}

void merge(struct clock *into, const struct clock *from) {
  for (unsigned i = 0; i < TRACKS; ++i)
    if (from->at[i] > into->at[i])
      into->at[i] = from->at[i];
}

static bool is_pending(const struct clock *work, unsigned track) {
  return work->at[track] != 0 && read_word(&progress[track]) < work->at[track];
}

bool has_run(const struct clock *clock) {
  for (unsigned i = 0; i < TRACKS; ++i)
    if (is_pending(clock, i))
      return false;
  return true;
}

bool is_held_up(const struct track *track) {
  EACH(shut_gate, gate, gates)
    if (gate->track && track->maybe_behind.at[index_of(gate->track)] >= gate->number)
      return true;
  return false;
}

bool any_gate_is_shut(void) {
  EACH(shut_gate, gate, gates)
    if (gate->track)
      return true;
  return false;
}

uint64_t queue_on(struct track *track, struct probe probe) {
  const unsigned own = index_of(track);
  probe.fault = fault;
  probe.progress = &progress[own];
  probe.number = track->maybe_behind.at[own] = ++track->behind.at[own];
  queue_probe(track->stream, probe);
  return probe.number;
}

uint64_t queue_marker(struct track *track) { return queue_on(track, (struct probe){.stride = 4}); }

void capture_on(struct track *track, struct probe probe) {
  probe.fault = fault;
  queue_probe(track->stream, probe);
}

void note_order(struct track *track, const struct track *behind, bool certain) {
  merge(&track->maybe_behind, &behind->maybe_behind);
  if (certain)
    merge(&track->behind, &behind->behind);
}

void allow_any_wait(struct track *track) {
  EACH(track, other, model.tracks)
    note_order(track, other, false);
}

bool follow(struct track *track, const struct clock *work) {
  EACH(track, other, model.tracks) {
    const unsigned i = index_of(other);
    if (track->behind.at[i] >= work->at[i] || !is_pending(work, i))
      continue;
    if (!other->stream || other == model.capturing)
      return false;
    note("join %u behind %u", index_of(track), i);
    OK(gov_stream_join(track->stream, other->stream, &error));
    note_order(track, other, true);
  }
  return true;
}

void require_behind(struct track *track, const struct clock *work, const gov_buffer *buffer) {
  struct clock owed = {{0}};
  for (unsigned i = 0; i < TRACKS; ++i) {
    if (!is_pending(work, i))
      continue;
    if (!track || track->maybe_behind.at[i] < work->at[i])
      failed(__FILE__, __LINE__,
             "%" PRIu64 " bytes at %#" PRIx64 " were given out while stream %u may touch them",
             buffer->bytes, buffer->address, i);
    if (track->behind.at[i] < work->at[i])
      owed.at[i] = work->at[i];
    else
      count_event(REUSE_IN_ORDER);
  }
  if (!track || has_run(&owed))
    return;
  count_event(REUSE_BEHIND_A_WAIT);
  merge(&track->behind, &owed);
  EACH(debt, debt, debts) {
    if (!debt->track) {
      *debt = (struct debt){track, queue_marker(track), buffer->address, owed};
      return;
    }
  }
}

static void check_debts(void) {
  EACH(debt, debt, debts) {
    if (!debt->track || read_word(&progress[index_of(debt->track)]) < debt->number)
      continue;
    if (!has_run(&debt->first))
      failed(__FILE__, __LINE__,
             "stream %u was given %#" PRIx64 " with no wait for the work that may touch it",
             index_of(debt->track), debt->address);
    debt->track = NULL;
  }
}

void settle(void) {
  const uint64_t give_up = now_ns() + 20000 * MS;
  EACH(track, track, model.tracks) {
    while (is_pending(&track->behind, index_of(track)) && !is_held_up(track)) {
      if (now_ns() > give_up)
        failed(__FILE__, __LINE__, "stream %u waits for a gate, with no reason to",
               index_of(track));
      usleep(10);
    }
  }
  check_debts();
  if (read_word(fault) != 0)
    failed(__FILE__, __LINE__, "work found the contents at %#" PRIx64 " changed", read_word(fault));
}

struct track *choose_track(void) {
  /* Often the capturing stream, so that its graph gets some work. */
  if (one_in(3) && model.capturing && model.capturing->stream)
    return model.capturing;
  struct track *open[TRACKS];
  unsigned count = 0;
  EACH(track, track, model.tracks)
    if (track->stream)
      open[count++] = track;
  if (count > model.busy_streams && !one_in(8))
    return open[count - 1 - choose(model.busy_streams)];
  return count == 0 ? NULL : open[choose(count)];
}

struct track *choose_running_track(void) {
  struct track *track = choose_track();
  return track == model.capturing ? NULL : track;
}

bool shut_gate(struct track *track) {
  struct shut_gate *gate = gates;
  while (gate->track)
    if (++gate == gates + GATES)
      return false;
  note("gate %u", index_of(track));
  const unsigned long long *word = &opened[gate - gates];
  queue_gate(track->stream, word, read_word(word) + 1);
  *gate = (struct shut_gate){track, queue_marker(track)};
  return true;
}

bool step_shut_gate(void) {
  struct track *track = choose_running_track();
  return track && shut_gate(track);
}

static bool open_one(struct shut_gate *gate) {
  if (!gate->track)
    return false;
  note("open a gate of %u", index_of(gate->track));
  unsigned long long *word = &opened[gate - gates];
  raise_gate(word, read_word(word) + 1);
  gate->track = NULL;
  return true;
}

bool step_open_gate(void) { return open_one(&gates[choose(GATES)]); }

void open_gates(void) {
  EACH(shut_gate, gate, gates)
    open_one(gate);
}
