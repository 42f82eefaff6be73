// This file writes JSON's separators and escapes. It touches only its own Json object.
#include "text/json.hpp"

#include "text/utf8.hpp"

#include <cinttypes>
#include <cstdio>

namespace gov {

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
    const size_t length = first_character(value).bytes;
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
