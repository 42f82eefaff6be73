// Failures inside the library are exceptions of one type, which capi/ turns into statuses. Any
// thread may call these functions, with any lock held.
#pragma once

#include <gov/status.h>

#include <cinttypes>

namespace gov {

struct Error : gov_error {};

[[nodiscard, gnu::format(printf, 3, 4)]] Error make_error(gov_status status, int native_code,
                                                          const char *format, ...) noexcept;

[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(gov_status status, const char *format,
                                                             ...);

// For a system call that left its cause in errno.
[[noreturn, gnu::cold]] void fail_system(gov_status status, const char *operation);

// Describes the exception that is being handled, whatever its type.
[[nodiscard]] Error current_error() noexcept;

// The failures in this process that no caller could be told of. Every report shows them.
struct SuppressedErrors {
  uint64_t count = 0;
  const char *latest_step = nullptr;
  Error latest{};
};
SuppressedErrors suppressed_errors();
// Records a failure, which by default is the exception that is being handled.
[[gnu::cold]] void suppress_error(const char *step, const Error &error = current_error()) noexcept;

// Runs a step whose failure has no caller to go to: a rollback, work that will be tried again, or a
// host's callback that returns nothing. If it fails, this records why and returns false.
template <class Action>
bool best_effort(const char *step, Action action) noexcept {
  try {
    action();
    return true;
  } catch (...) {
    suppress_error(step);
    return false;
  }
}

// Runs an action, and returns false if it fails with `expected`. Other failures are thrown on.
template <class Action>
bool unless(gov_status expected, Action action) {
  try {
    action();
    return true;
  } catch (const Error &error) {
    if (error.status != expected)
      throw;
    return false;
  }
}

} // namespace gov
