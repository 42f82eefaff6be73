// How the hooks fail. PyTorch turns a std::exception into a RuntimeError.
#pragma once

#include <gov/gov.h>

#include <cstdio>
#include <stdexcept>
#include <string>

namespace gov_python {

inline gov_error make_error(gov_status status, const char *message) {
  gov_error error{status, 0, {}};
  (void)std::snprintf(error.message, sizeof error.message, "%s", message);
  return error;
}

// A failed call of gov's. PyTorch shows what(), and gov.cupy is given error().
class Failure : public std::runtime_error {
public:
  explicit Failure(const gov_error &error) : std::runtime_error(describe(error)), error_(error) {}
  Failure(gov_status status, const std::string &message)
      : Failure(make_error(status, message.c_str())) {}

  [[nodiscard]] const gov_error &error() const { return error_; }

private:
  // Libraries that retry with a smaller batch look for PyTorch's own opening words.
  static std::string describe(const gov_error &error) {
    const bool is_shortage = error.status == GOV_ERROR_OVER_BUDGET ||
                             error.status == GOV_ERROR_OUT_OF_MEMORY ||
                             error.status == GOV_ERROR_OUT_OF_ADDRESS_SPACE;
    return std::string(is_shortage ? "CUDA out of memory. " : "") + gov_status_name(error.status) +
           ": " + error.message;
  }

  gov_error error_;
};

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  gov_error error;
  if (function(arguments..., &error) != GOV_OK)
    throw Failure(error);
}

// Runs `action` for a caller that cannot catch. `error` may be null.
template <class Action>
gov_status guard(gov_error *error, Action action) noexcept {
  const auto fail = [&](const gov_error &cause) {
    if (error)
      *error = cause;
    return cause.status;
  };
  try {
    action();
    return GOV_OK;
  } catch (const Failure &failure) {
    return fail(failure.error());
  } catch (const std::bad_alloc &shortage) {
    return fail(make_error(GOV_ERROR_OUT_OF_HOST_MEMORY, shortage.what()));
  } catch (const std::exception &other) {
    return fail(make_error(GOV_ERROR_INTERNAL, other.what()));
  }
}

// A free has no caller to tell. In a forked child and at exit, there is nothing left to free.
inline void report_failed_free(const gov_error &error) {
  if (error.status != GOV_ERROR_FORKED && error.status != GOV_ERROR_CLOSED)
    (void)std::fprintf(stderr, "gov: an array's memory could not be freed: %s\n", error.message);
}

} // namespace gov_python
