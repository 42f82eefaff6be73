// Carries gov's callbacks into Python, from any thread, for as long as that is safe.
//
// A bare ctypes callback is not enough. It returns an undefined value after an exception, and it
// crashes once the interpreter has gone, although gov's own thread can still have calls to make.
// So each callback starts with a result that means failure, and passes a gate that closes at exit.
#include <gov/allocator.h>

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>

namespace gov_python::callbacks {
namespace {

// As `Event` in gov/_callbacks.py.
enum Event : uint8_t { reclaim, unmap, allocate, deallocate, device, end };

// The three numbers are the callback's arguments. It sets `result` and `error` when it has them.
using Dispatch = void (*)(void *context, uint32_t event, uint64_t, uint64_t, uint64_t,
                          uint64_t *result, gov_error *error);

constexpr std::chrono::seconds exit_patience{2};

std::atomic<Dispatch> dispatch{nullptr}; // null once the gate is closed
std::atomic<int> running{0};

// Python ends a thread that asks for the GIL during its exit, by unwinding the stack. The frames of
// gov below cannot be unwound that way, so such a thread stops here until the process ends.
class RunningCall {
public:
  RunningCall() { ++running; }
  RunningCall(const RunningCall &) = delete;
  RunningCall &operator=(const RunningCall &) = delete;
  ~RunningCall() {
    --running;
    if (!has_returned)
      for (;;)
        pause();
  }

  bool has_returned = false;
};

uint64_t forward(void *context, Event event, uint64_t first = 0, uint64_t second = 0,
                 uint64_t third = 0, gov_error *error = nullptr) {
  uint64_t result = 0;
  RunningCall call;
  const Dispatch target = dispatch;
  if (error) {
    error->status = target ? GOV_ERROR_CALLBACK : GOV_ERROR_CLOSED;
    std::snprintf(error->message, sizeof error->message, "%s",
                  target ? "it was interrupted" : "the Python interpreter is exiting");
  }
  if (target)
    target(context, event, first, second, third, &result, error);
  call.has_returned = true;
  return result;
}

} // namespace

extern "C" {

GOV_API void gov_python_open_callbacks(Dispatch target) {
  // A forked child has none of the threads that were in a callback.
  pthread_atfork(nullptr, nullptr, [] { running = 0; });
  dispatch = target;
}

// Call it without the GIL, which the running callbacks need in order to finish.
GOV_API void gov_python_close_callbacks() {
  dispatch = nullptr;
  const auto deadline = std::chrono::steady_clock::now() + exit_patience;
  while (running > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

GOV_API uint64_t gov_python_on_reclaim(void *context, uint64_t wanted_bytes) {
  return forward(context, reclaim, wanted_bytes);
}

GOV_API void gov_python_on_unmap(void *context, gov_address address, uint64_t bytes) {
  forward(context, unmap, address, bytes);
}

GOV_API gov_status gov_python_on_allocate(void *context, size_t bytes, size_t align,
                                          gov_address *out, gov_error *error) {
  *out = forward(context, allocate, bytes, align, 0, error);
  return error->status;
}

GOV_API gov_status gov_python_on_deallocate(void *context, gov_address address, size_t bytes,
                                            size_t align, gov_error *error) {
  forward(context, deallocate, address, bytes, align, error);
  return error->status;
}

// The result has the kind in its high half, and the ordinal in its low half.
GOV_API void gov_python_on_device(void *context, gov_device *out) {
  gov_error error{};
  const uint64_t both = forward(context, device, 0, 0, 0, &error);
  if (error.status == GOV_OK)
    *out = {static_cast<uint32_t>(both >> 32), static_cast<uint32_t>(both)};
}

GOV_API void gov_python_on_end(void *context) { forward(context, end); }
}

} // namespace gov_python::callbacks
