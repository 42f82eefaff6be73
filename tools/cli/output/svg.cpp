// A layout as a picture: time runs to the right, and offsets upwards.
#include "output/report.hpp"

#include "output/axis.hpp"
#include "text.hpp"

#include <algorithm>
#include <array>

namespace gov::cli {
namespace {

constexpr double left = 90;
constexpr double top = 64;
constexpr double width = 1080;
constexpr double height = 600;
constexpr std::array fills{"#9ecae9", "#ffbf80", "#a1d99b", "#f5a3a3",
                           "#c9b3de", "#f2dd84", "#93d5cf", "#d8b9a5"};

// XML has no way to write most control characters, nor U+FFFE and U+FFFF.
std::string escape(std::string_view text) {
  const bool utf8 = is_utf8(text);
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '<' || c == '>' || c == '&' || c == '\n' || c == '\t')
      out += concat("&#", int{byte}, ';');
    else if (byte < 0x20 || (byte >= 0x80 && !utf8))
      out += "\ufffd";
    else
      out += c;
    if (out.ends_with("\xef\xbf\xbe") || out.ends_with("\xef\xbf\xbf"))
      out.back() = '\xbd';
  }
  return out;
}

std::string attribute(const char *name, double value) {
  return concat(' ', name, "=\"", format_fixed(value, 3), '"');
}

std::string text_element(double x, double y, const char *style, std::string_view text) {
  return concat("<text", attribute("x", x), attribute("y", y), ' ', style, '>', escape(text),
                "</text>\n");
}

std::string line_element(double x1, double y1, double x2, double y2, const char *style) {
  return concat("<line", attribute("x1", x1), attribute("y1", y1), attribute("x2", x2),
                attribute("y2", y2), ' ', style, "/>\n");
}

class Picture {
public:
  Picture(const Buffers &buffers, const Plan &plan) : buffers_(buffers), plan_(plan) {
    bytes_.span = std::max<std::uint64_t>(plan.result.arena_bytes, 1);
    if (buffers.items.empty())
      return;
    time_.first = std::ranges::min(buffers.items, {}, &gov_layout_item::begin).begin;
    const std::uint64_t last = std::ranges::max(buffers.items, {}, &gov_layout_item::end).end;
    time_.span = std::max<std::uint64_t>(last - time_.first, 1);
  }

  std::string draw() const {
    std::string out = R"(<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="720" )"
                      R"(viewBox="0 0 1200 720" font-family="sans-serif" font-size="12">)"
                      "\n<rect width=\"1200\" height=\"720\" fill=\"white\"/>\n";
    const gov_layout_result &result = plan_.result;
    out += text_element(left, 26, R"(font-size="16")", buffers_.name);
    out += text_element(left, 48, R"(fill="#444")",
                        concat("Buffers: ", format_count(buffers_.items.size()), ". Arena: ",
                               format_count(result.arena_bytes), " bytes. Lower bound (dashed): ",
                               format_count(result.lower_bound_bytes), " bytes."));
    for (std::size_t i = 0; i < buffers_.items.size(); ++i)
      out += box(i);
    const double bound = y(result.lower_bound_bytes);
    out +=
        line_element(left, bound, left + width, bound, R"(stroke="#c00" stroke-dasharray="6 4")");
    return out + axes() + "</svg>\n";
  }

private:
  double x(std::uint64_t time) const { return left + width * time_.share(time); }
  double y(std::uint64_t offset) const { return top + height * (1 - bytes_.share(offset)); }

  std::string box(std::size_t i) const {
    const auto &[bytes, align, begin, end] = buffers_.items[i];
    const std::string &id = buffers_.ids[i];
    const std::uint64_t offset = plan_.offsets[i];
    const double wide = x(end) - x(begin);
    const double high = y(offset) - y(offset + bytes);
    std::string out = concat(
        "<rect", attribute("x", x(begin)), attribute("y", y(offset + bytes)),
        attribute("width", wide), attribute("height", high), " fill=\"", fills.at(i % fills.size()),
        std::min(wide, high) >= 2 ? R"(" stroke="#333" stroke-width="0.4">)" : "\">", "<title>",
        escape(id), ": ", format_count(bytes), " bytes at ", format_count(offset), ", from ", begin,
        " to ", end, "</title></rect>\n");
    if (high >= 11 && wide >= 7 * static_cast<double>(id.size()) + 2)
      out += text_element(x(begin) + wide / 2, y(offset) - high / 2 + 3.5,
                          R"(text-anchor="middle" font-size="10" pointer-events="none")", id);
    return out;
  }

  std::string axes() const {
    constexpr const char *ink = R"(stroke="#333")";
    constexpr double bottom = top + height;
    std::string out = line_element(left, top, left, bottom, ink);
    out += line_element(left, bottom, left + width, bottom, ink);
    for (const std::uint64_t offset : bytes_.ticks(2)) {
      out += line_element(left - 5, y(offset), left, y(offset), ink);
      out += text_element(left - 8, y(offset) + 4, R"(text-anchor="end")", format_bytes(offset));
    }
    for (const std::uint64_t time : time_.ticks(10)) {
      out += line_element(x(time), bottom, x(time), bottom + 5, ink);
      out += text_element(x(time), bottom + 20, R"(text-anchor="middle")", format_count(time));
    }
    out += text_element(left - 8, top - 16, R"(text-anchor="end")", "offset");
    return out + text_element(left + width / 2, bottom + 42, R"(text-anchor="middle")", "time");
  }

  const Buffers &buffers_;
  const Plan &plan_;
  Axis time_;
  Axis bytes_;
};

} // namespace

std::string plan_svg(const Buffers &buffers, const Plan &plan) {
  return Picture(buffers, plan).draw();
}

} // namespace gov::cli
