#include "gate.h"

static atomic_bool shut;
static atomic_bool entered;
static atomic_bool watchdog_fired;
static _Atomic uint64_t opens_at;

static void hold(void *unused) {
  (void)unused;
  const uint64_t give_up = now_ns() + 20000 * MS;
  shut = true;
  entered = true;
  while (now_ns() < opens_at && now_ns() < give_up)
    sleep_ms(1);
  watchdog_fired = now_ns() < opens_at;
  shut = false;
}

static void open_after_test(void *unused) {
  (void)unused;
  open_gate();
}

static void arm(void) {
  open_gate();
  entered = false;
  opens_at = UINT64_MAX;
  after_test(open_after_test, NULL);
}

void close_gate(gov_stream *stream) {
  arm();
  OK(gov_stream_launch_host(stream, hold, NULL, &error));
  EVENTUALLY(entered);
}

void close_raw_gate(CUstream stream) {
  arm();
  CU(LaunchHostFunc(stream, hold, NULL));
  EVENTUALLY(entered);
}

void open_gate(void) {
  opens_at = 0;
  EVENTUALLY(!shut);
  CHECK(!atomic_exchange(&watchdog_fired, false));
}

void open_gate_in(unsigned milliseconds) { opens_at = now_ns() + milliseconds * MS; }

bool gate_is_shut(void) { return shut; }
