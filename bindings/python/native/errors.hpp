// How the hooks fail. PyTorch turns a std::exception into a RuntimeError.
#pragma once

#include <gov/gov.h>

#include <cstdio>
#include <stdexcept>
#include <string>

namespace gov_torch {

// Libraries that retry with a smaller batch look for PyTorch's own opening words.
[[noreturn]] inline void throw_error(const gov_error &error) {
  const bool is_shortage = error.status == GOV_ERROR_OVER_BUDGET ||
                           error.status == GOV_ERROR_OUT_OF_MEMORY ||
                           error.status == GOV_ERROR_OUT_OF_ADDRESS_SPACE;
  throw std::runtime_error(std::string(is_shortage ? "CUDA out of memory. " : "") +
                           gov_status_name(error.status) + ": " + error.message);
}

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  gov_error error;
  if (function(arguments..., &error) != GOV_OK)
    throw_error(error);
}

// For a free, which runs in a destructor and so cannot throw.
inline void warn_of_leak(const char *why) {
  (void)std::fprintf(stderr, "gov.torch: a tensor's memory could not be freed: %s\n", why);
}

} // namespace gov_torch
