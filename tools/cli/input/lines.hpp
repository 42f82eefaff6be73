// The lines of a text file: plain or gzipped, UTF-8 or UTF-16, with any kind of line end.
#pragma once

#include "input/utf16.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct gzFile_s;

namespace gov::cli {

constexpr std::size_t max_line_bytes = 65536;

class LineReader {
public:
  // "-" is standard input. This and `next` throw InputError.
  explicit LineReader(const std::string &path);

  // For a file that messages should call by another name.
  LineReader(const std::string &path, std::string name);

  // Reads one line as UTF-8, without its end. False at the end of the file.
  bool next(std::string &line);

  // False if the file stops in the line last read.
  bool has_line_end() const { return has_line_end_; }

  // Some files are certainly cut short: their gzip data stops early, or they end in null bytes or
  // half a character. From now on, `next` ends such a file at its last whole line instead of
  // refusing it, and `was_cut` then returns true.
  void allow_cut() { allows_cut_ = true; }
  bool was_cut() const { return was_cut_; }

  // The next bytes as UTF-8, without taking them: up to a chunk, and empty at the end of the file.
  std::string_view peek();

  // Takes all that is left as UTF-8, however long its lines. More than `most_bytes` is refused.
  std::string rest(std::size_t most_bytes);

  // Of the line last read, from 1.
  std::uint64_t number() const { return number_; }

  const std::string &name() const { return name_; }

  // Throws an InputError that reads "FILE:LINE: cause".
  [[noreturn]] void fail(std::uint64_t line, std::string_view cause) const;

private:
  struct Close {
    void operator()(gzFile_s *file) const;
  };

  void read_chunk();
  void detect_encoding();
  void decode_chunk();
  bool has_bytes();
  void take_null_padding();

  std::string name_;
  std::unique_ptr<gzFile_s, Close> file_;
  std::optional<Utf16Decoder> utf16_; // empty for UTF-8
  std::string chunk_;
  std::size_t position_ = 0;
  std::uint64_t number_ = 0;
  bool after_carriage_return_ = false;
  bool has_line_end_ = true;
  bool allows_cut_ = false;
  bool was_cut_ = false;
};

} // namespace gov::cli
