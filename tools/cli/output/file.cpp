#include "output/file.hpp"

#include "errors.hpp"
#include "os/file.hpp"
#include "text.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace gov::cli {
namespace {

namespace fs = std::filesystem;

bool is_input(const struct stat &output, const std::string &input) {
  struct stat status{};
  return (input == "-" ? fstat(STDIN_FILENO, &status) : stat(input.c_str(), &status)) == 0 &&
         S_ISREG(status.st_mode) && status.st_dev == output.st_dev &&
         status.st_ino == output.st_ino;
}

bool can_add_beside(const fs::path &path) {
  return access((path.parent_path() / ".").c_str(), W_OK | X_OK) == 0;
}

bool write_in_place(const fs::path &path, std::string_view contents) {
  std::ofstream file(path);
  file << contents;
  file.close();
  return !file.fail();
}

// What a draft would be renamed to, or nothing for a device, a pipe or a file in a closed folder.
fs::path replaceable(const std::string &path) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored)))
    return path;
  // /dev/stdout may lead to a file that the shell has open.
  if (!fs::is_regular_file(path, ignored) || path.starts_with("/dev/") ||
      path.starts_with("/proc/"))
    return {};
  const fs::path target = fs::canonical(path, ignored);
  return can_add_beside(target) ? target : fs::path();
}

} // namespace

OutputFile::OutputFile(const char *option, std::string path, const std::string &input)
    : path_(std::move(path)) {
  if (is_standard_output())
    return;
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (exists && is_input(status, input))
    throw InputError(concat(option, ' ', path_, " is the input file; name another"));
  if (exists)
    errno = EISDIR;
  if (exists ? S_ISDIR(status.st_mode) || access(path_.c_str(), W_OK) != 0
             : errno != ENOENT || path_.empty() || !can_add_beside(path_))
    throw InputError(concat(option, ' ', path_, ": cannot open: ", std::strerror(errno)));
}

void OutputFile::write(std::string_view contents) const {
  if (is_standard_output()) {
    std::cout << contents;
    return;
  }
  const fs::path target = replaceable(path_);
  if (target.empty() ? write_in_place(path_, contents) : replace_file(target, contents))
    return;
  const std::string cause = std::strerror(errno);
  throw std::runtime_error(concat("cannot write to ", path_, ": ", cause));
}

} // namespace gov::cli
