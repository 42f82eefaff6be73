// This file formats errors, and keeps the record of those that were suppressed. One mutex guards
// that record.
#include "base/error.hpp"

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <exception>
#include <mutex>
#include <new>

namespace gov {
namespace {

// This lock has no rank: it is taken under any other, and none is taken under it.
constinit std::mutex suppressed_mutex;
constinit SuppressedErrors suppressed;

[[gnu::format(printf, 3, 0)]] Error format_error(gov_status status, int native_code,
                                                 const char *format, va_list arguments) {
  Error error{{status, native_code, {}}};
  (void)std::vsnprintf(error.message, sizeof error.message, format, arguments);
  return error;
}

} // namespace

Error make_error(gov_status status, int native_code, const char *format, ...) noexcept {
  va_list arguments;
  va_start(arguments, format);
  const Error error = format_error(status, native_code, format, arguments);
  va_end(arguments);
  return error;
}

void fail(gov_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const Error error = format_error(status, 0, format, arguments);
  va_end(arguments);
  throw Error(error);
}

void fail_system(gov_status status, const char *operation) {
  const int code = errno;
  char text[128];
  throw make_error(status, code, "%s failed: %s (errno %d)", operation,
                   strerror_r(code, text, sizeof text), code);
}

Error current_error() noexcept {
  try {
    throw;
  } catch (const Error &error) {
    return error;
  } catch (const std::bad_alloc &) {
    return make_error(GOV_ERROR_OUT_OF_HOST_MEMORY, 0, "no host memory for gov's bookkeeping");
  } catch (const std::exception &error) {
    return make_error(GOV_ERROR_INTERNAL, 0, "unexpected exception: %s", error.what());
  } catch (...) {
    return make_error(GOV_ERROR_INTERNAL, 0, "unexpected exception");
  }
}

SuppressedErrors suppressed_errors() {
  const std::scoped_lock lock(suppressed_mutex);
  return suppressed;
}

void suppress_error(const char *step, const Error &error) noexcept {
  const std::scoped_lock lock(suppressed_mutex);
  suppressed = {suppressed.count + 1, step, error};
}

} // namespace gov
