// Files to read, and runs of the built command.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace gov::test {

class TempFile {
public:
  explicit TempFile(const std::string &contents = {}, const std::string &suffix = ".csv");
  ~TempFile();
  TempFile(const TempFile &) = delete;
  TempFile &operator=(const TempFile &) = delete;

  const std::string &path() const { return path_; }
  std::string contents() const;

private:
  std::string path_;
};

std::string gzip(const std::string &text);

std::string replaced(const std::string &text, const std::string &from, const std::string &to);

// The title and then the ASCII text, as UTF-16.
std::string utf16(const std::u16string &title, const std::string &text, bool big_endian);

// The rows, under RMM's header less its thread and time.
std::string log_of(const std::string &rows);

// The message with which the trace reader refuses these contents, with "FILE" for the path; or
// "accepted".
std::string refusal_of(const std::string &contents);

// The trace's steps, such as "+64@0 -64@1" for 64 bytes allocated on stream 0 and freed on 1.
std::string steps_of(const std::string &contents);

struct Launch {
  std::vector<std::string> arguments;
  std::string program = GOV_COMMAND;
  std::string input = "/dev/null";
  std::string output = {}; // files for standard output and error; captured if empty
  std::string errors = {};
  bool samples_shared_bytes = false;
};

struct Run {
  int status = -1; // also after a signal
  std::string output;
  std::string errors;
  std::uint64_t peak_resident_bytes = 0;
  std::uint64_t peak_shared_bytes = 0; // in memory files, mapped or not; if the launch samples them

  // The output's values as JSON text, by path: {"a": [1]} has "1" at "/a/0". Throws if it is not
  // JSON.
  std::map<std::string, std::string> json() const;
  std::uint64_t number(const std::string &key) const;
};

Run run(const Launch &launch);

inline Run run_gov(const std::vector<std::string> &arguments) { return run({arguments}); }

std::string from_environment(const char *variable);

// "host" or "cuda:0", from GOV_TEST_DEVICE.
std::string test_device();

} // namespace gov::test
