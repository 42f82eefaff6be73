// gov writes logs and reports from inside its host's process, so a failed write must not raise a
// signal there. Any thread may call these functions, and a Descriptor has one owner.
#pragma once

#include "base/scope.hpp"

#include <string>
#include <string_view>

namespace gov {

// Owns a file descriptor, or -1.
class Descriptor {
public:
  explicit Descriptor(int descriptor = -1) : descriptor_(descriptor) {}
  Descriptor(Descriptor &&other) noexcept : descriptor_(other.release()) {}
  Descriptor &operator=(Descriptor &&other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return descriptor_ >= 0; }
  [[nodiscard]] int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

private:
  int descriptor_;
};

// Returns how many bytes were written. A closed pipe or a limit on file size ends the write, but
// raises no signal.
size_t write_quietly(int descriptor, std::string_view bytes) noexcept;

// Whether two absolute paths name one file, which need not exist yet.
bool is_same_file(const std::string &a, const std::string &b);

// Gives a regular file new contents by renaming a draft over it, so a reader sees the old ones or
// the new. A link or a device is written in place. On a failure it returns false, and errno says
// why.
bool replace_file(const std::string &path, std::string_view contents);

} // namespace gov
