// A file that the command writes. An earlier one stays as it was until the new one is whole.
#pragma once

#include <string>
#include <string_view>

namespace gov::cli {

class OutputFile {
public:
  // Throws InputError if `path` cannot be written or is the input. Either may be `-`.
  OutputFile(const char *option, std::string path, const std::string &input);

  [[nodiscard]] bool is_standard_output() const { return path_ == "-"; }
  void write(std::string_view contents) const;

private:
  std::string path_;
};

} // namespace gov::cli
