// Turns UTF-16 into UTF-8 as a file is read, a chunk at a time.
#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace gov::cli {

class Utf16Decoder {
public:
  // `encoding` is "UTF-16LE" or "UTF-16BE".
  explicit Utf16Decoder(const char *encoding);

  // A character that the chunk ends in is finished by the next call. A surrogate that has no
  // partner becomes the byte 0xff, which is not UTF-8 either, so it matters only in a cell in use.
  std::string decode(std::string_view chunk);

private:
  struct Close {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };

  std::unique_ptr<std::remove_pointer_t<iconv_t>, Close> converter_;
  std::string unfinished_;
};

} // namespace gov::cli
