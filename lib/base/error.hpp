// Failures inside the library are exceptions of this one type; capi/ turns them into statuses.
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

// For where a failure has nobody to go to: rollback, a step that will be tried again, and a host's
// callback that returns nothing.
template <class Action>
bool succeeds(Action action) noexcept {
  try {
    action();
    return true;
  } catch (...) {
    return false;
  }
}

} // namespace gov
