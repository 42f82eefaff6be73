// The pieces of inline SVG. Their text is HTML already.
#pragma once

#include "text.hpp"

#include <string>
#include <string_view>

namespace gov::cli::svg {

inline std::string line(double x1, double y1, double x2, double y2, const char *classes) {
  return concat("<line class=\"", classes, "\" x1=\"", x1, "\" y1=\"", y1, "\" x2=\"", x2,
                "\" y2=\"", y2, "\"/>\n");
}

inline std::string label(double x, double y, const char *anchor, std::string_view text) {
  return concat("<text x=\"", x, "\" y=\"", y, "\" text-anchor=\"", anchor, "\">", text,
                "</text>\n");
}

inline std::string box(double x, double y, double wide, double high, std::string_view classes,
                       std::string_view tooltip) {
  return concat("<rect class=\"", classes, "\" x=\"", x, "\" y=\"", y, "\" width=\"", wide,
                "\" height=\"", high, "\"><title>", tooltip, "</title></rect>\n");
}

inline std::string drawing(const std::string &view, const char *description,
                           const std::string &body) {
  return concat(R"(<div class="wide"><svg role="img" aria-label=")", description, "\" viewBox=\"",
                view, "\">\n", body, "</svg></div>\n");
}

} // namespace gov::cli::svg
