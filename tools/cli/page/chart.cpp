// Live and committed bytes over time.
#include "output/axis.hpp"
#include "page/drawing.hpp"
#include "page/html.hpp"
#include "page/page.hpp"

#include <cmath>

namespace gov::cli {
namespace {

using namespace svg;

constexpr double chart_width = history_columns;

class Chart {
public:
  Chart(const History &history, bool by_time) : history_(history), by_time_(by_time) {
    bytes_.span = std::max<std::uint64_t>(history.peak_committed, 1);
    for (const History::Column &column : history.columns)
      bytes_.span = std::max(bytes_.span, column.most_live);
    // A limit far above would flatten the curves.
    shows_limit_ = history.limit != 0 && history.limit / 2 <= bytes_.span;
    bytes_.span = std::max(bytes_.span, shows_limit_ ? history.limit : 0);
  }

  std::string draw() const {
    using Column = History::Column;
    const std::string floor = concat('V', height, "H0Z\"/>\n");
    std::string out = axes();
    out += R"(<path class="area swing" d=")" + steps(&Column::most_live) + floor;
    out += R"(<path class="area live" d=")" + steps(&Column::least_live) + floor;
    out += R"(<path class="curve committed" d=")" + steps(&Column::committed) + "\"/>\n";
    if (shows_limit_)
      out += line(0, y(history_.limit), chart_width, y(history_.limit), "bad dashed");
    const double moment = static_cast<double>(history_.moment_column) + 0.5;
    out += line(moment, -8, moment, height, "committed dashed");
    out += label(std::clamp(moment, 40.0, chart_width - 30), -13, "middle",
                 history_.refusals != 0 ? "first refusal" : "peak");
    return legend() + drawing("-84 -28 1080 292", "Live and committed bytes over time",
                              out + marks() + probes());
  }

private:
  static constexpr double height = 230;

  double y(std::uint64_t bytes) const {
    return std::round(10 * height * (1 - bytes_.share(bytes))) / 10;
  }

  std::string when(std::uint64_t position) const {
    if (!by_time_)
      return format_count(position);
    const bool brief = history_.span < 1'000'000;
    return concat(static_cast<double>(position) / (brief ? 1e3 : 1e6), brief ? " ms" : " s");
  }

  std::string steps(std::uint64_t History::Column::*field) const {
    std::string path = concat("M0 ", height);
    std::size_t x = 0;
    for (const History::Column &column : history_.columns)
      if (field != &History::Column::committed || column.replayed)
        path += concat('V', y(column.*field), 'H', ++x);
    return path;
  }

  std::string axes() const {
    std::string out;
    for (const std::uint64_t bytes : bytes_.ticks(2))
      out += line(0, y(bytes), chart_width, y(bytes), "grid") +
             label(-8, y(bytes) + 4, "end", format_bytes(bytes));
    const Axis time{0, history_.span};
    for (const std::uint64_t tick : time.ticks(10))
      out += label(chart_width * time.share(tick), height + 26, "middle", when(tick));
    return out;
  }

  std::string marks() const {
    std::string out;
    double x = 0;
    for (const History::Column &column : history_.columns) {
      if (column.refused || column.logged_failure)
        out += box(x - 1, height + 2, 3, 9, "bad",
                   column.logged_failure ? "Refused in the log" : "Refused in the replay");
      ++x;
    }
    return out;
  }

  // Invisible strips, for their tooltips.
  std::string probes() const {
    constexpr std::size_t strip = 8;
    static_assert(history_columns % strip == 0);
    std::string out;
    for (std::size_t first = 0; first < history_columns; first += strip) {
      std::uint64_t live = 0, committed = 0;
      for (std::size_t i = first; i < first + strip; ++i) {
        live = std::max(live, history_.columns[i].most_live);
        committed = std::max(committed, history_.columns[i].committed);
      }
      out += box(static_cast<double>(first), 0, strip, height, "probe",
                 concat("From ", when(history_.span * first / history_columns), ": up to ",
                        format_bytes(live), " live",
                        history_.columns[first].replayed
                            ? concat(" and ", format_bytes(committed), " committed")
                            : ""));
    }
    return out;
  }

  std::string legend() const {
    const bool refused = std::ranges::any_of(history_.columns, [](const History::Column &column) {
      return column.refused || column.logged_failure;
    });
    return concat("<p>", html::key("live", "live"), html::key("swing", "live for a moment"),
                  html::key("committed", "committed in the replay"),
                  shows_limit_ ? html::key("bad", "limit (dashed)") : "",
                  refused ? html::key("bad", "refusals (under the axis)") : "", "</p>\n");
  }

  const History &history_;
  bool by_time_;
  bool shows_limit_ = false;
  Axis bytes_;
};

} // namespace

std::string history_chart(const History &history, bool by_time) {
  return Chart(history, by_time).draw();
}

} // namespace gov::cli
