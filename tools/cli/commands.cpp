#include "commands.hpp"

#include "device.hpp"
#include "errors.hpp"
#include "input/numbers.hpp"
#include "input/trace.hpp"
#include "output/progress.hpp"
#include "output/report.hpp"
#include "replay/replay.hpp"
#include "text.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace gov::cli {
namespace {

ReplayOptions parse_options(const ReplayArguments &arguments) {
  const Parsed limit = parse_size(arguments.limit);
  if (limit.complaint != nullptr)
    throw InputError(concat("--limit ", quote(arguments.limit), ' ', limit.complaint));
  return {.device = parse_device(arguments.device),
          .limit_bytes = limit.value,
          .verify = arguments.verify};
}

Trace read_with_progress(const std::string &path) {
  ProgressLine progress;
  progress.show("reading the trace");
  return read_trace(path);
}

ReplayResult replay_with_progress(const Trace &trace, const ReplayOptions &options) {
  ProgressLine progress;
  progress.show(concat("opening ", device_name(options.device)));
  require_device(options.device);
  return replay(trace, options, [&](int pass, int passes, double done) {
    progress.show(concat("pass ", pass, " of ", passes, ": ", static_cast<int>(done * 100), '%'));
  });
}

void warn_of_oddities(const Trace &trace) {
  const auto warn = [&](const Oddity &oddity, const char *what) {
    if (oddity.count != 0)
      std::cerr << "gov: warning: " << trace.name << ':' << oddity.first_line << ": " << what
                << " (" << format_count(oddity.count) << " in all)\n";
  };
  warn(trace.unknown_frees, "skipped a free of an unknown pointer; the log may start mid-run");
  warn(trace.missing_frees, "a live pointer is allocated again, so the log lacks its free; the "
                            "replay frees it here");
  warn(trace.logged_failures, "skipped an allocation that failed when the log was made");
  if (trace.allocations == 0)
    std::cerr << "gov: warning: " << trace.name << " has no allocations\n";
}

void warn_of_oddities(const Buffers &buffers) {
  if (!buffers.never_live_lines.empty())
    std::cerr << "gov: warning: " << buffers.name << ':' << buffers.never_live_lines.front()
              << ": lower equals upper, so the buffer is never live and gets offset 0; if upper is "
                 "meant to be included, add 1 to it in every row ("
              << format_count(buffers.never_live_lines.size()) << " in all)\n";
  if (buffers.items.empty())
    std::cerr << "gov: warning: " << buffers.name << " has no buffers\n";
}

std::ofstream open_picture(const std::string &path, const std::string &input) {
  if (std::error_code absent; std::filesystem::equivalent(path, input, absent))
    throw InputError(concat("--svg ", path, " is the input file; name another"));
  std::ofstream file(path);
  if (!file)
    throw InputError(concat("--svg ", path, ": cannot open: ", std::strerror(errno)));
  return file;
}

Plan plan_with_progress(const Buffers &buffers, const PlanOptions &options) {
  ProgressLine progress;
  progress.show(concat("laying out ", format_count(buffers.items.size()), " buffers"));
  return make_plan(buffers, options);
}

} // namespace

int info_command(const InfoArguments &arguments) {
  const Inventory inventory = list_devices();
  std::cout << (arguments.json ? info_json(inventory) : info_table(inventory));
  return exit_ok;
}

int replay_command(const ReplayArguments &arguments) {
  const ReplayOptions options = parse_options(arguments);
  const Trace trace = read_with_progress(arguments.trace);
  warn_of_oddities(trace);
  const ReplayResult result = replay_with_progress(trace, options);
  std::cout << (arguments.json ? replay_json : replay_table)(trace, options, result);

  if (result.failed_allocations != 0)
    std::cerr << "gov: " << result.first_failure << " (" << format_count(result.failed_allocations)
              << " failed in all)\n";
  if (result.verdict && result.verdict->damaged_blocks != 0) {
    std::cerr << "gov: " << result.verdict->first_damage << '\n';
    return exit_fault;
  }
  return result.failed_allocations == 0 ? exit_ok : exit_allocation_failed;
}

int plan_command(const PlanArguments &arguments) {
  const PlanOptions options =
      parse_plan_options(arguments.align, arguments.seconds, arguments.effort);
  const Buffers buffers = read_buffers(arguments.file, options.align);
  warn_of_oddities(buffers);
  // Opened first, so that a bad path does not cost a search.
  std::ofstream picture;
  if (arguments.svg)
    picture = open_picture(*arguments.svg, arguments.file);

  const Plan plan = plan_with_progress(buffers, options);
  if (plan.timed_out)
    std::cerr << "gov: warning: the clock ended the search, so another run may differ; --effort "
              << plan.result.effort_spent << " in place of --seconds repeats this one\n";
  if (arguments.svg && !(picture << plan_svg(buffers, plan)).flush())
    throw std::runtime_error(concat("cannot write to ", *arguments.svg));
  std::cout << (arguments.json ? plan_json : plan_table)(buffers, options, plan);
  return exit_ok;
}

} // namespace gov::cli
