// What a log says beyond its steps: times, tags, stream handles and refusals.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gov::cli {

// The Time column, as microseconds from the first row. It never goes back.
class LogClock {
public:
  void advance(std::string_view cell, std::uint64_t line) {
    if (bad_line_ != 0)
      return;
    const std::optional<std::int64_t> time = parse(cell);
    std::int64_t step = time.value_or(0) - last_.value_or(time.value_or(0));
    // RMM logs the time of day.
    if (step < -23 * hour_us)
      step += 24 * hour_us;
    elapsed_ += step;
    last_ = time;
    now_ = std::max(now_, elapsed_);
    // Threads log slightly out of order. A longer way back is another run.
    if (!time || now_ - elapsed_ > second_us)
      bad_line_ = line;
  }

  std::uint64_t now_us() const { return static_cast<std::uint64_t>(now_); }
  bool usable() const { return bad_line_ == 0 && now_ != 0; }

  // The first whose time is missing, unreadable or out of order; or 0.
  std::uint64_t bad_line() const { return bad_line_; }

private:
  static constexpr std::int64_t second_us = 1'000'000;
  static constexpr std::int64_t hour_us = 3600 * second_us;

  // H:MM:SS, and perhaps a fraction after a point, a comma or a colon.
  static std::optional<std::int64_t> parse(std::string_view text) {
    std::int64_t seconds = 0;
    for (int field = 0; field < 3; ++field) {
      std::uint16_t value = 0;
      const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      text.remove_prefix(static_cast<std::size_t>(stop - text.data()));
      const bool ends =
          field < 2 ? text.starts_with(':') : text.empty() || text.find_first_of(".,:") == 0;
      if (error != std::errc() || !ends)
        return std::nullopt;
      text.remove_prefix(text.empty() ? 0 : 1);
      seconds = seconds * 60 + value;
    }
    std::int64_t time = seconds * second_us;
    std::int64_t place = second_us;
    for (const char digit : text) {
      if (digit < '0' || digit > '9')
        return std::nullopt;
      time += (digit - '0') * (place /= 10);
    }
    return time;
  }

  std::optional<std::int64_t> last_;
  std::int64_t elapsed_ = 0;
  std::int64_t now_ = 0;
  std::uint64_t bad_line_ = 0;
};

// The names in the Tag column, numbered as they come. 0 is the empty one.
class TagNames {
public:
  std::uint32_t find(std::string_view cell) {
    // gov puts an apostrophe before a name that a spreadsheet would take for a formula.
    if (cell.starts_with('\'') && cell.find_first_of("=+-@") == cell.find_first_not_of(' ', 1) &&
        cell.size() > 1)
      cell.remove_prefix(1);
    const auto [entry, added] =
        numbers_.try_emplace(std::string(cell), static_cast<std::uint32_t>(names_.size()));
    if (added)
      names_.push_back(entry->first);
    return entry->second;
  }

  const std::vector<std::string> &names() const { return names_; }

private:
  std::unordered_map<std::string, std::uint32_t> numbers_{{"", 0}};
  std::vector<std::string> names_{""};
};

struct TraceNotes {
  struct OfStep {
    std::uint64_t time_us;
    std::uint32_t tag; // on a free, that of the allocation
  };
  struct Failure {
    std::size_t steps_before;
    std::uint64_t line;
    std::uint64_t bytes;
    std::uint64_t time_us;
    std::uint32_t tag;
    std::uint16_t stream;
  };

  std::vector<OfStep> steps;
  std::vector<Failure> failures;      // the `allocate failure` rows
  std::vector<std::uint64_t> handles; // of each stream
  TagNames tags;
  LogClock clock;
};

} // namespace gov::cli
