#include "output/warnings.hpp"

#include "text.hpp"

namespace gov::cli {
namespace {

void warn_of(const Oddity &oddity, const char *what, std::vector<Warning> &warnings) {
  if (oddity.count != 0)
    warnings.push_back(
        {oddity.first_line, concat(what, " (", format_count(oddity.count), " in all)")});
}

std::vector<std::string> in_file(const std::string &name, const std::vector<Warning> &warnings) {
  std::vector<std::string> texts;
  texts.reserve(warnings.size());
  for (const Warning &warning : warnings)
    texts.push_back(concat(name, ':', warning.line, ": ", warning.text));
  return texts;
}

} // namespace

std::vector<Warning> reading_warnings(const Trace &trace) {
  std::vector<Warning> warnings = trace.warnings;
  warn_of(trace.other_lines, "skipped a line that is not part of the log", warnings);
  if (trace.cut_line != 0)
    warnings.push_back({trace.cut_line, "the log is cut short here, as by a crash or an unfinished "
                                        "copy; only the rows above this line are read"});
  return warnings;
}

std::vector<std::string> warnings_of(const Trace &trace, bool skips_failures) {
  std::vector<Warning> warnings = reading_warnings(trace);
  warn_of(trace.unknown_frees, "skipped a free of an unknown pointer; the log may start mid-run",
          warnings);
  warn_of(trace.missing_frees,
          "a live pointer is allocated again, so the log lacks its free; the replay frees it here",
          warnings);
  if (skips_failures)
    warn_of(trace.logged_failures, "skipped an allocation that failed when the log was made",
            warnings);
  std::vector<std::string> texts = in_file(trace.name, warnings);
  if (trace.allocations == 0)
    texts.push_back(trace.name + " has no allocations");
  return texts;
}

std::vector<std::string> warnings_of(const Buffers &buffers) {
  std::vector<Warning> warnings = buffers.warnings;
  warn_of(buffers.never_live,
          "lower equals upper, so the buffer is never live and gets offset 0; if upper is meant to "
          "be included, add 1 to it in every row",
          warnings);
  if (buffers.comment_like_a_row != 0)
    warnings.push_back(
        {buffers.comment_like_a_row,
         "skipped a comment that has a row's cells; if it is a buffer, quote its id"});
  std::vector<std::string> texts = in_file(buffers.name, warnings);
  if (buffers.items.empty())
    texts.push_back(buffers.name + " has no buffers");
  return texts;
}

} // namespace gov::cli
