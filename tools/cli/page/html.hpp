// The small pieces of the page. Text from the input reaches it only through `escape`.
#pragma once

#include "text.hpp"
#include "text/utf8.hpp"

#include <algorithm>
#include <string>
#include <string_view>

namespace gov::cli::html {

// Good in an element and in a quoted attribute. Control characters, those that reorder text, and
// bytes that are not UTF-8 are spelt out, as in \x0a. What is past `most_bytes` becomes an
// ellipsis.
inline std::string escape(std::string_view text, std::size_t most_bytes = 255) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string out;
  for (std::size_t at = 0; at < text.size();) {
    if (at >= most_bytes)
      return out + "…";
    const auto lead = static_cast<unsigned char>(text[at]);
    const auto [bytes, point] = first_character(text.substr(at));
    const std::string_view letter = text.substr(at, bytes);
    const bool reorders = (point > 0x2029 && point < 0x202f) || (point > 0x2065 && point < 0x206a);
    if (bytes == 0 || point < 0x20 || point == 0x7f || reorders) {
      out += {'\\', 'x', hex[lead / 16], hex[lead % 16]};
      ++at;
      continue;
    }
    out += letter.find_first_of("<>&\"'") == 0 ? "&#" + std::to_string(lead) + ';'
                                               : std::string(letter);
    at += letter.size();
  }
  return out;
}

// A name, set apart from the page's own words; or `nameless` for an empty one.
inline std::string name(std::string_view text, const char *nameless = "untagged") {
  return text.empty() ? concat("<i>", nameless, "</i>") : concat("<bdi>", escape(text), "</bdi>");
}

// A size, with the exact number as its tooltip.
inline std::string size(std::uint64_t bytes) {
  return concat("<span class=\"size\" title=\"", format_count(bytes), " bytes\">",
                format_bytes(bytes), "</span>");
}

inline std::string counted(std::uint64_t count, const char *noun) {
  return concat(format_count(count), ' ', noun, count == 1 ? "" : "s");
}

inline std::string percent(std::uint64_t part, std::uint64_t whole) {
  const double share = whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  return format_fixed(100 * std::min(share, 1.0), 2) + '%';
}

// `colour` is a class of the style sheet.
inline std::string swatch(std::string_view colour) {
  return concat("<span class=\"swatch ", colour, "\"></span>");
}

inline std::string key(std::string_view colour, std::string_view label) {
  return concat("<span class=\"key\">", swatch(colour), label, "</span>");
}

inline std::string note(std::string_view words) {
  return concat("<p class=\"note\">", words, "</p>\n");
}

inline std::string section(const char *id, std::string_view heading, std::string_view body) {
  return concat("<section id=\"", id, "\">\n<h2>", heading, "</h2>\n", body, "</section>\n");
}

} // namespace gov::cli::html
