// One line of progress on standard error, if that is a terminal. It is erased at the end.
#pragma once

#include <string>

namespace gov::cli {

class ProgressLine {
public:
  ProgressLine();
  ~ProgressLine() { show({}); }
  ProgressLine(const ProgressLine &) = delete;
  ProgressLine &operator=(const ProgressLine &) = delete;

  void show(std::string text) noexcept;

private:
  bool on_terminal_;
  std::string shown_;
};

} // namespace gov::cli
