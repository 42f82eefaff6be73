// The tuning of how long gov waits, and how often it tries. These are constants and pure functions.
#pragma once

#include "base/bytes.hpp"

#include <algorithm>

namespace gov::policy {

// A thread that finds a spin lock taken first leaves it alone for this many pauses. The holder then
// makes dozens of calls with the data in its own processor's cache. If two threads took turns call
// by call, moving that data between them would take most of the time.
constexpr unsigned lock_backoff = 64;
// The thread then looks this many times before it sleeps. Holders stay for well under a
// microsecond, unless they have lost their core.
constexpr unsigned lock_spins = 64;
// It marks the lock as awaited, and pauses this often more. Most writes of another core take less.
constexpr unsigned lock_settling = 32;

// How long it sleeps at most. A holder that is running can miss the mark, so that sleep is short.
// But to set a timer that ends before the kernel's next tick takes about 15 microseconds in a
// virtual machine. A holder that has lost its core sees the mark, so that sleep can be long.
constexpr long lock_nap_ns(bool is_holder_running) {
  return is_holder_running ? 50'000 : 20'000'000;
}

// A wait yields its core for this long before it starts to sleep. A sleep takes about as long.
constexpr uint64_t yielding_ns = 50'000;

// How long to leave between two polls, so that polling adds a small share to any wait.
constexpr uint64_t poll_interval_ns(uint64_t waited_ns) {
  return std::clamp<uint64_t>(waited_ns / 16, 10'000, 20'000'000);
}

// How long to leave a polled waiter before it looks again, with `ahead` others before it in line. A
// look wakes two threads, so it is never as frequent as a blocking wait's first polls. Those
// further back can seldom be served, and a thousand of them look only seven times as often as one.
constexpr uint64_t notice_interval_ns(uint64_t waited_ns, uint64_t ahead) {
  return std::max<uint64_t>(poll_interval_ns(waited_ns), 50'000) * (ahead + 1);
}

// These bounds end a claim that makes no progress, although each of its steps seems to succeed.
// Other threads can take the pages that it had released, or change things under its attempts.
constexpr unsigned most_sheddings = 64;
constexpr unsigned most_lost_races = 256;
constexpr unsigned most_second_looks = 8;
// A reclaimer is passed over after this many calls in which it only said that it gave.
constexpr unsigned most_stalls = 16;
// A claim that waits for holders asks the reclaimers again this often, in case they now have more.
constexpr uint64_t reclaim_interval_ns = 50'000'000;

// The driver's host pages get this many trials. A provider keeps its source of pinned memory for
// life, so one failure is not enough to give it the worse one.
constexpr int host_page_trials = 2;

// A worker that has just been given releases looks for more after this long, and meanwhile frees
// do not wake it. A wake costs the caller as much as twenty frees. Whoever waits for a release
// still wakes the worker at once.
constexpr uint64_t release_linger_ns = 100'000;

// A worker with no urgent work looks again after this long, which keeps an idle process quiet.
constexpr uint64_t slow_poll_ns = 1'000'000'000;

// A host function waits this long to learn whether a stream is capturing. The question can be held
// up by a call that waits for the whole device, and so for that very host function. Such a call
// breaks any capture, so the answer no longer matters.
constexpr uint64_t capture_probe_patience_ns = 1'000'000'000;

// The driver tells of a graph's end a little after it is destroyed. An eviction waits this long.
constexpr uint64_t graph_notice_patience_ns = 100'000'000;

// An importer waits this long for each answer of an exporter. That can be held up while the
// exporter maps or unmaps a whole device's pages, which takes seconds.
constexpr uint64_t exporter_patience_ns = 10'000'000'000;
// An exporter has this many connections open at most, and further importers queue for those. If it
// cannot accept one, it tries again after this long.
constexpr size_t most_socket_clients = 16;
constexpr uint64_t accept_retry_ns = 10'000'000;

// The exit handler waits this long for a host's running callback, which may never return.
constexpr uint64_t exit_patience_ns = 2'000'000'000;

} // namespace gov::policy
