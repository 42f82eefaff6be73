#include "output/progress.hpp"

#include <unistd.h>

#include <cstdio>
#include <utility>

namespace gov::cli {

ProgressLine::ProgressLine() : on_terminal_(isatty(STDERR_FILENO) == 1) {}

// Spaces erase the old text, since not every terminal knows the escape code for that.
void ProgressLine::show(std::string text) noexcept {
  if (!on_terminal_ || text == shown_)
    return;
  std::fprintf(stderr, "\r%-*s\r", static_cast<int>(shown_.size()), text.c_str());
  shown_ = std::move(text);
}

} // namespace gov::cli
