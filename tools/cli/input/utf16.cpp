#include "input/utf16.hpp"

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace gov::cli {

Utf16Decoder::Utf16Decoder(const char *encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw std::system_error(errno, std::generic_category(), "iconv cannot convert from UTF-16");
  converter_.reset(converter);
}

std::string Utf16Decoder::decode(std::string_view chunk) {
  unfinished_ += chunk;
  std::string text(unfinished_.size() / 2 * 3, '\0'); // a unit gives at most three bytes
  char *in = unfinished_.data();
  char *out = text.data();
  std::size_t in_left = unfinished_.size();
  std::size_t out_left = text.size();
  while (iconv(converter_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ) {
    in += 2;
    in_left -= 2;
    *out++ = '\xff';
    --out_left;
  }
  unfinished_.erase(0, unfinished_.size() - in_left);
  text.resize(text.size() - out_left);
  return text;
}

} // namespace gov::cli
