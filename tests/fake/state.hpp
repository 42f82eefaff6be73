// A stand-in for libcuda.so.1, on the host device's pages and queues. It keeps the real driver's
// rules, as the conformance suite states them, and aborts where a real one would corrupt memory.
//
// One mutex guards everything. It is held for the whole of a call, except while the call waits.
#pragma once

#include "base/bytes.hpp"
#include "device/host/pages.hpp"
#include "device/host/queue.hpp"

#include <cudaTypedefs.h>

#include <algorithm>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <span>
#include <thread>

extern "C" {
#include "control.h"
}

namespace fake {

using gov::Range;
using gov::host::Mark;
using Work = std::function<void()>;

inline constexpr int device_count = 2;
// The primary contexts come first. The place of a destroyed context is not used again.
inline constexpr size_t most_contexts = 16;

struct Context;

struct Operation {
  Work work;
  std::vector<Range> touched;
};

struct Graph {
  std::vector<Operation> operations; // in the order of capture, which is one that they can run in
  std::vector<std::shared_ptr<void>> user_objects;
};

struct Capture {
  cuuint64_t id = 0;
  CUstreamCaptureMode mode{};
  std::thread::id thread;
  Context *context = nullptr;
  bool open = true;
  bool broken = false;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
};

struct Stream {
  Context *context = nullptr;
  bool alive = false;
  bool blocking = false;
  unsigned long long id = 0;
  std::shared_ptr<gov::host::Queue> queue;
  std::shared_ptr<Capture> capture;

  [[nodiscard]] Capture *capturing() const {
    return capture && capture->open ? capture.get() : nullptr;
  }
};

struct Context {
  size_t ordinal = 0;
  int references = 0;
  std::atomic<CUresult> fault{CUDA_SUCCESS};
  uint64_t used_bytes = 0; // of the whole device; kept in its primary context
  Stream *legacy = nullptr;
};

struct State {
  State() {
    for (; context_count < device_count; ++context_count)
      contexts[context_count].ordinal = context_count;
  }

  std::mutex mutex;
  fake_settings settings{.version = 13000,
                         .has_virtual_memory = 1,
                         .has_devices = 1,
                         .largest_reservation = uint64_t{64} << 40,
                         .has_peer_access = 1,
                         .destructor_delay_ms = 0,
                         .has_rdma = 0,
                         .rdma_fails_in = nullptr,
                         .rdma_result = CUDA_ERROR_UNKNOWN,
                         .rdma_spares_private = 0,
                         .resident_bytes = 0,
                         .resident_result = CUDA_ERROR_OUT_OF_MEMORY,
                         .address_bytes = 0,
                         .address_result = CUDA_ERROR_OUT_OF_MEMORY,
                         .node_bytes = {UINT64_MAX},
                         .nearest_node = 0,
                         .export_fails_in = nullptr};
  std::array<Context, most_contexts> contexts;
  size_t context_count = 0;
  std::list<Stream> streams;
  std::vector<std::shared_ptr<Capture>> captures;        // the open ones
  std::vector<std::pair<Context *, Mark>> orphaned_work; // of destroyed streams
  std::list<std::pair<Range, Mark>> in_use;

  fake_usage usage{};
};

State &state();

struct ThreadState {
  std::array<Context *, 16> contexts{};
  size_t depth = 0;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  bool in_callback = false;
  bool in_driver = false;
  std::array<Stream *, most_contexts> streams{};

  [[nodiscard]] Context *current() const { return depth == 0 ? nullptr : contexts[depth - 1]; }
};

extern thread_local ThreadState thread_state;

// Tells the program, for a scope, whether the thread is running the fake's code or the program's.
class Running : gov::Immovable {
public:
  enum Whose : bool { program, driver };
  explicit Running(Whose whose);
  ~Running();

private:
  bool outer_;
};

[[noreturn]] void misuse(const char *what);

// Ends the call with an error.
[[noreturn]] inline void refuse(CUresult result) { throw result; }
inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition)
    refuse(otherwise);
}

Context &current_context();
void require_alive(const Context &context);

// Lets go of the mutex meanwhile.
void wait_for(const Mark &mark);
void wait_for_context(Context &context);

// Runs a host function or a user object's destructor, in which a driver call is misuse.
void run_callback(CUhostFn function, void *argument);

Stream &stream_of(CUstream handle);
// Queues an operation, or adds it to the stream's capture.
void submit(Stream &stream, Operation operation);
// Breaks the captures that this thread's mode says must not see a call that could wait.
void note_unsafe_call();
// Breaks the captures of a context, whatever their mode.
void note_context_wait(const Context &context);

void require_unused(Range range);
void require_device_memory(Range range);
// Refuses a range that starts in pinned memory and leaves it.
bool is_pinned(Range range);
// Where a kernel of the context would not fault.
bool is_reachable(const Context &context, Range range);

// An entry point: counts the call, fails it if asked to, and runs it under the mutex.
struct Entry {
  const char *name;
  int version;
  void *function;
};
CUresult enter(const char *name, const Work &body) noexcept;

template <size_t length>
struct Name {
  constexpr Name(const char (&from)[length]) { std::copy_n(from, length, text); }
  char text[length]{};
};

template <Name name, auto body, class... Arguments>
CUresult entry_point(Arguments... arguments) {
  const auto call = [&] { body(arguments...); };
  return enter(name.text, std::cref(call));
}

// The cast checks the function against the driver's own type for that version.
#define FAKE_ENTRY(name, version) FAKE_ENTRY_AS(name, version, name)
#define FAKE_ENTRY_AS(name, version, body)                                                         \
  Entry {                                                                                          \
    "cu" #name, version,                                                                           \
        reinterpret_cast<void *>(                                                                  \
            static_cast<PFN_cu##name##_v##version>(entry_point<"cu" #name, body>))                 \
  }

std::vector<Entry> context_entries();
std::vector<Entry> memory_entries();
std::vector<Entry> allocation_entries();
std::vector<Entry> kernel_entries();
std::vector<Entry> stream_entries();
std::vector<Entry> work_entries();
std::vector<Entry> graph_entries();

} // namespace fake
