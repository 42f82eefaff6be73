#include "text.hpp"

#include <array>
#include <cctype>
#include <iomanip>

namespace gov::cli {

std::string quote(std::string_view value) {
  constexpr std::size_t longest = 48;
  constexpr std::string_view hex = "0123456789abcdef";
  std::string out = "\"";
  for (const char c : value.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x20 && byte < 0x7f)
      out += c;
    else
      out += {'\\', 'x', hex[byte / 16], hex[byte % 16]};
  }
  return out + (value.size() > longest ? "...\"" : "\"");
}

std::string format_count(std::uint64_t count) {
  std::string out = std::to_string(count);
  for (std::size_t end = out.size(); end > 3; end -= 3)
    out.insert(end - 3, 1, ',');
  return out;
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024)
    return concat(bytes, " B");
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit)
    value /= 1024;
  return concat(format_fixed(value, 2), ' ', units.at(unit));
}

std::string format_fixed(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

std::string_view trim(std::string_view text) {
  constexpr std::array<std::string_view, 3> blanks{" ", "\t", "\u00a0"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank))
        text.remove_prefix(blank.size());
      if (text.ends_with(blank))
        text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::string fold(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x80 || std::isalnum(byte) != 0)
      out += static_cast<char>(std::tolower(byte));
  }
  return out;
}

} // namespace gov::cli
