// How the hooks fail. PyTorch turns a std::exception into a RuntimeError.
#pragma once

#include <gov/gov.h>

#include <stdexcept>
#include <string>

namespace gov_python {

// A failed call of gov's. PyTorch shows what(), and gov.cupy is given error().
class Failure : public std::runtime_error {
public:
  explicit Failure(const gov_error &error) : std::runtime_error(describe(error)), error_(error) {}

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

} // namespace gov_python
