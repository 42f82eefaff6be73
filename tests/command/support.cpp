#include "support.hpp"

#include "errors.hpp"
#include "input/trace.hpp"
#include "text.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace gov::test {
namespace {

namespace fs = std::filesystem;
using cli::concat;

// The resident size leaves out pages of a memory file that are not mapped at the moment.
std::uint64_t memory_file_bytes(pid_t process) {
  std::uint64_t bytes = 0;
  std::error_code gone;
  for (fs::directory_iterator entry(concat("/proc/", process, "/fd"), gone);
       !gone && entry != fs::directory_iterator(); entry.increment(gone)) {
    struct stat status{};
    if (fs::read_symlink(*entry, gone).native().starts_with("/memfd:") &&
        stat(entry->path().c_str(), &status) == 0)
      bytes += static_cast<std::uint64_t>(status.st_blocks) * 512;
  }
  return bytes;
}

pid_t spawn(const Launch &launch, const std::string &output, const std::string &errors) {
  std::vector<std::string> words = launch.arguments;
  words.insert(words.begin(), launch.program);
  std::vector<char *> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string &word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, launch.input.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, output.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 2, errors.c_str(), O_WRONLY | O_NOCTTY, 0);
  pid_t process = 0;
  const int error =
      posix_spawn(&process, words[0].c_str(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), words[0]);
  return process;
}

} // namespace

TempFile::TempFile(const std::string &contents, const std::string &suffix)
    : path_((fs::temp_directory_path() / "gov-XXXXXX").native() + suffix) {
  const int file = mkstemps(path_.data(), static_cast<int>(suffix.size()));
  if (file < 0 || close(file) != 0 || !(std::ofstream(path_) << contents << std::flush))
    throw std::runtime_error("cannot write " + path_);
}

TempFile::~TempFile() { unlink(path_.c_str()); }

std::string TempFile::contents() const { return concat(std::ifstream(path_).rdbuf()); }

std::string gzip(const std::string &text) {
  const TempFile file;
  gzFile packed = gzopen(file.path().c_str(), "wb");
  gzwrite(packed, text.data(), static_cast<unsigned>(text.size()));
  gzclose(packed);
  return file.contents();
}

std::string replaced(const std::string &text, const std::string &from, const std::string &to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != std::string::npos;) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  return result.append(text, done);
}

std::string utf16(const std::u16string &title, const std::string &text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : title + std::u16string(text.begin(), text.end())) {
    bytes += static_cast<char>(big_endian ? unit >> 8U : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8U);
  }
  return bytes;
}

std::string log_of(const std::string &rows) { return "Action,Pointer,Size,Stream\n" + rows; }

std::string refusal_of(const std::string &contents) {
  const TempFile file(contents);
  try {
    cli::read_trace(file.path());
    return "accepted";
  } catch (const cli::InputError &error) {
    const std::string message = error.what();
    return message.starts_with(file.path()) ? "FILE" + message.substr(file.path().size()) : message;
  }
}

std::string steps_of(const std::string &contents) {
  const TempFile file(contents);
  try {
    const cli::Trace trace = cli::read_trace(file.path());
    std::string text;
    for (const cli::Step &step : trace.steps)
      text +=
          concat(text.empty() ? "" : " ", step.allocates ? '+' : '-', step.bytes, '@', step.stream);
    return text;
  } catch (const cli::InputError &error) {
    return error.what();
  }
}

std::map<std::string, std::string> Run::json() const {
  const nlohmann::json flat = nlohmann::json::parse(output).flatten();
  std::map<std::string, std::string> values;
  for (const auto &item : flat.items())
    values[item.key()] = item.value().dump();
  return values;
}

std::uint64_t Run::number(const std::string &key) const {
  return std::stoull(json().at("/" + key));
}

Run run(const Launch &launch) {
  const TempFile output;
  const TempFile errors;
  const pid_t process = spawn(launch, launch.output.empty() ? output.path() : launch.output,
                              launch.errors.empty() ? errors.path() : launch.errors);
  Run result;
  int status = -1;
  rusage usage{};
  while (wait4(process, &status, launch.samples_shared_bytes ? WNOHANG : 0, &usage) == 0) {
    result.peak_shared_bytes = std::max(result.peak_shared_bytes, memory_file_bytes(process));
    usleep(2000); // the sampling interval
  }
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  result.peak_resident_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
  result.output = output.contents();
  result.errors = errors.contents();
  return result;
}

std::string from_environment(const char *variable) {
  const char *value = std::getenv(variable);
  if (value == nullptr)
    throw std::runtime_error(concat(variable, " is not set; run this through meson test"));
  return value;
}

std::string test_device() {
  const std::string name = from_environment("GOV_TEST_DEVICE");
  if (name != "host" && name != "fake" && name != "cuda")
    throw std::runtime_error("GOV_TEST_DEVICE must be host, fake or cuda");
  return name == "host" ? name : "cuda:0";
}

} // namespace gov::test
