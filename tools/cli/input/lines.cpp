#include "input/lines.hpp"

#include "errors.hpp"
#include "input/formats.hpp"
#include "text.hpp"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace gov::cli {
namespace {

using namespace std::string_view_literals;

// Even, and only the last chunk is short, so no UTF-16 unit straddles two.
constexpr unsigned chunk_bytes = 65536;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

std::string errno_text() { return std::generic_category().message(errno); }

} // namespace

void LineReader::Close::operator()(gzFile_s *file) const { gzclose(file); }

LineReader::LineReader(const std::string &path)
    : LineReader(path, path == "-" ? "standard input" : path) {}

LineReader::LineReader(const std::string &path, std::string name)
    : name_(std::move(name)),
      file_(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe")) {
  if (!file_)
    throw InputError(concat(name_, ": cannot open: ", errno_text()));
  read_chunk();
  if (const char *refusal = binary_format_refusal(chunk_))
    fail(1, refusal);
  detect_encoding();
  decode_chunk();
}

void LineReader::fail(std::uint64_t line, std::string_view cause) const {
  throw InputError(concat(name_, ':', line, ": ", cause));
}

void LineReader::read_chunk() {
  chunk_.resize(chunk_bytes);
  const int got = gzread(file_.get(), chunk_.data(), chunk_bytes);
  chunk_.resize(static_cast<std::size_t>(std::max(got, 0)));
  position_ = 0;
  if (got > 0)
    return;
  // zlib gives what it could unpack first, so the line is the one where the data stops.
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_ERRNO)
    throw InputError(concat(name_, ": cannot read: ", errno_text()));
  if (code == Z_BUF_ERROR && allows_cut_) {
    was_cut_ = true;
    return;
  }
  if (code == Z_BUF_ERROR)
    fail(number_ + 1, concat("the gzip data is cut short; copy the file again, or keep its whole "
                             "lines with: zcat FILE | head -n ",
                             number_));
  if (code != Z_OK)
    fail(number_ + 1, "the gzip data is damaged at or after this line; copy the file again");
}

// Without a byte order mark, the zero half of the first character gives UTF-16 away.
void LineReader::detect_encoding() {
  if (chunk_.size() < 2)
    return;
  if (chunk_.starts_with("\xff\xfe") || (chunk_[0] != 0 && chunk_[1] == 0))
    utf16_.emplace("UTF-16LE");
  else if (chunk_.starts_with("\xfe\xff") || (chunk_[0] == 0 && chunk_[1] != 0))
    utf16_.emplace("UTF-16BE");
}

void LineReader::decode_chunk() {
  if (!utf16_)
    return;
  const bool ends_in_half_a_unit = chunk_.size() % 2 != 0;
  chunk_ = utf16_->decode(chunk_);
  if (ends_in_half_a_unit)
    chunk_ += '\0'; // so that `next` treats it as it does a null byte
}

bool LineReader::has_bytes() {
  if (position_ == chunk_.size()) {
    read_chunk();
    decode_chunk();
  }
  return position_ < chunk_.size();
}

std::string_view LineReader::peek() {
  if (!has_bytes())
    return {};
  const std::string_view ahead = std::string_view(chunk_).substr(position_);
  return ahead.substr(ahead.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

std::string LineReader::rest(std::size_t most_bytes) {
  std::string text;
  for (; has_bytes(); position_ = chunk_.size()) {
    const std::string_view part = std::string_view(chunk_).substr(position_);
    text += part;
    number_ += static_cast<std::uint64_t>(std::ranges::count(part, '\n'));
    if (text.size() > most_bytes)
      throw InputError(
          concat(name_, ": it is longer than the limit of ", format_bytes(most_bytes)));
  }
  return text;
}

// After a crash, a file system can give a file its new length but not its last bytes, which then
// read as zeros. Zeros with more text after them are damage in the middle.
void LineReader::take_null_padding() {
  const auto refuse = [&] {
    fail(number_ + 1, "this is not text: the line has a null byte or half a character");
  };
  if (!allows_cut_)
    refuse();
  for (; has_bytes(); position_ = chunk_.size())
    if (chunk_.find_first_not_of("\n\r\0"sv, position_) != std::string::npos)
      refuse();
  was_cut_ = true;
}

bool LineReader::next(std::string &line) {
  line.clear();
  if (std::exchange(after_carriage_return_, false) && has_bytes() && chunk_[position_] == '\n')
    ++position_;
  if (!has_bytes())
    return false;

  for (has_line_end_ = false; !has_line_end_ && has_bytes();) {
    const std::string_view rest = std::string_view(chunk_).substr(position_);
    const std::string_view part = rest.substr(0, rest.find_first_of("\n\r\0"sv));
    if (line.size() + part.size() > max_line_bytes)
      fail(number_ + 1, concat("the line is longer than the limit of ", max_line_bytes, " bytes"));
    line += part;
    position_ += part.size();
    if (part.size() == rest.size())
      continue;
    const char end = chunk_[position_++];
    has_line_end_ = end != '\0';
    after_carriage_return_ = end == '\r';
    if (end == '\0')
      take_null_padding();
  }
  if (was_cut_ && !has_line_end_)
    return false;
  // On any line, since joining files leaves their marks in the middle.
  if (line.starts_with(byte_order_mark))
    line.erase(0, byte_order_mark.size());
  ++number_;
  return true;
}

} // namespace gov::cli
