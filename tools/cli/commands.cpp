#include "commands.hpp"

#include "device.hpp"
#include "errors.hpp"
#include "input/numbers.hpp"
#include "input/pickled.hpp"
#include "input/trace.hpp"
#include "output/file.hpp"
#include "output/progress.hpp"
#include "output/report.hpp"
#include "output/warnings.hpp"
#include "page/page.hpp"
#include "replay/replay.hpp"
#include "text.hpp"

#include <iostream>

namespace gov::cli {
namespace {

std::uint64_t parse_limit(const std::string &text) {
  if (const std::string word = fold(text); word == "none" || word == "off" || word == "unlimited")
    return 0;
  const Parsed limit = parse_size(text);
  if (limit.complaint != nullptr)
    throw InputError(concat("--limit ", quote(text), ' ', limit.complaint));
  return limit.value;
}

ReplayOptions parse_options(const ReplayArguments &arguments) {
  return {.device = parse_device(arguments.device),
          .limit_bytes = parse_limit(arguments.limit),
          .verify = arguments.verify};
}

Trace with_warnings(Trace trace, const std::vector<Warning> &first) {
  trace.warnings.insert(trace.warnings.begin(), first.begin(), first.end());
  return trace;
}

Trace read_with_progress(const std::string &path) {
  ProgressLine progress;
  progress.show("reading the trace");
  Input input = open_input(path);
  return with_warnings(read_trace(std::move(input.lines)), input.warnings);
}

ReplayResult replay_with_progress(const Trace &trace, const ReplayOptions &options) {
  ProgressLine progress;
  progress.show(concat("opening ", device_name(options.device)));
  require_device(options.device);
  return replay(trace, options, [&](int pass, int passes, double done) {
    progress.show(concat("pass ", pass, " of ", passes, ": ", static_cast<int>(done * 100), '%'));
  });
}

void print_warnings(const std::vector<std::string> &warnings) {
  for (const std::string &warning : warnings)
    std::cerr << "gov: warning: " << warning << '\n';
}

Plan plan_with_progress(const Buffers &buffers, const PlanOptions &options) {
  ProgressLine progress;
  progress.show(concat("laying out ", format_count(buffers.items.size()), " buffers"));
  return make_plan(buffers, options);
}

void write_page(const ReportArguments &arguments, const std::string &page) {
  OutputFile("-o", arguments.output, arguments.input).write(page);
}

int report_snapshot(const ReportArguments &arguments, LineReader &lines) {
  if (arguments.limit)
    throw InputError(concat("--limit is for a trace, and ", lines.name(), " is JSON"));
  const Snapshot snapshot = parse_snapshot(lines.rest(max_snapshot_bytes), lines.name());
  if (snapshot.format_version > GOV_REPORT_FORMAT_VERSION)
    std::cerr << "gov: warning: " << lines.name() << " has format_version "
              << snapshot.format_version << ", and the page shows only what version "
              << GOV_REPORT_FORMAT_VERSION << " has; a later gov may show more\n";
  write_page(arguments, snapshot_page(lines.name(), snapshot));
  return exit_ok;
}

int report_trace(const ReportArguments &arguments, Input input) {
  const std::uint64_t limit = parse_limit(arguments.limit.value_or("0"));
  TraceNotes notes;
  ProgressLine progress;
  progress.show("reading the trace");
  const Trace trace = with_warnings(read_trace(std::move(input.lines), notes), input.warnings);
  progress.show("replaying it on the host device");
  const History history = record_history(trace, notes, limit);
  progress.show({});
  print_warnings(warnings_of(trace, false));
  write_page(arguments, trace_page(trace, notes, history));
  if (!history.moment.refusal)
    return exit_ok;
  std::cerr << "gov: " << trace.name << ':' << history.moment_line << ": "
            << history.moment.refusal->message << " (the page says more)\n";
  return exit_allocation_failed;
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
  print_warnings(warnings_of(trace));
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
  print_warnings(warnings_of(buffers));
  // Checked first, so that a bad path does not cost a search.
  std::optional<OutputFile> picture;
  if (arguments.svg)
    picture.emplace("--svg", *arguments.svg, arguments.file);
  const bool prints_picture = picture && picture->is_standard_output();
  if (prints_picture && arguments.json)
    throw InputError("--svg - and --json would both go to standard output; name a file for --svg");

  const Plan plan = plan_with_progress(buffers, options);
  if (plan.timed_out)
    std::cerr << "gov: warning: the clock ended the search, so another run may differ; --effort "
              << plan.result.effort_spent << " in place of --seconds repeats this one\n";
  if (picture)
    picture->write(plan_svg(buffers, plan));
  if (!prints_picture)
    std::cout << (arguments.json ? plan_json : plan_table)(buffers, options, plan);
  return exit_ok;
}

int report_command(const ReportArguments &arguments) {
  Input input = open_input(arguments.input);
  return is_json(input.lines) ? report_snapshot(arguments, input.lines)
                              : report_trace(arguments, std::move(input));
}

} // namespace gov::cli
