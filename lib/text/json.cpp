#include "text/json.hpp"

#include <bit>
#include <cinttypes>
#include <cstdio>

namespace gov {
namespace {

// The length of the character that `text` starts with, or 0 if that is not valid UTF-8.
size_t character_bytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0)
    return 1;
  if (length == 1 || length > 4 || length > text.size())
    return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80)
      return 0;
    code = code << 6 | static_cast<uint32_t>(next & 0x3f);
  }
  constexpr uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

} // namespace

void Json::word(const char *key, std::string_view value) {
  if (depth_ != 0) {
    const bool first = out_.back() == '{' || out_.back() == '[';
    if (!first)
      out_ += ',';
    if (depth_ <= lined_depth)
      new_line();
    else if (!first)
      out_ += ' ';
  }
  if (key)
    out_.append("\"").append(key).append("\": ");
  out_ += value;
}

void Json::text(const char *key, std::string_view value) {
  word(key, "\"");
  while (!value.empty()) {
    const size_t length = character_bytes(value);
    const auto lead = static_cast<unsigned char>(value[0]);
    if (length == 0 || lead < 0x20 || lead == 0x7f) {
      char escape[8];
      (void)std::snprintf(escape, sizeof escape, "\\u%04x", length == 0 ? 0xfffdU : lead);
      out_ += escape;
    } else {
      out_.append(lead == '"' || lead == '\\' ? "\\" : "").append(value.substr(0, length));
    }
    value.remove_prefix(length == 0 ? 1 : length);
  }
  out_ += '"';
}

void Json::text_or_null(const char *key, const char *value) {
  if (value)
    text(key, value);
  else
    null(key);
}

void Json::address(const char *key, uint64_t value) {
  char digits[24];
  (void)std::snprintf(digits, sizeof digits, "0x%" PRIx64, value);
  text(key, digits);
}

} // namespace gov
