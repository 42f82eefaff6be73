#include "input/formats.hpp"

#include "input/log_format.hpp"

#include <algorithm>
#include <initializer_list>

namespace gov::cli {
namespace {

using namespace std::string_view_literals;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

bool has_at(std::string_view text, std::size_t offset, std::string_view part) {
  return offset <= text.size() && text.substr(offset).starts_with(part);
}

// A zip archive's first header ends with the member's name. torch.save puts data.pkl first.
bool is_zipped_pickle(std::string_view start) {
  constexpr std::size_t length_at = 26;
  constexpr std::size_t name_at = 30;
  if (!start.starts_with("PK\3\4") || start.size() < name_at)
    return false;
  const std::string_view name = start.substr(name_at, static_cast<unsigned char>(start[length_at]));
  return name.ends_with(".pkl") || name.ends_with(".pickle");
}

} // namespace

// From protocol 2, a pickle starts with its protocol's number. Protocols 0 and 1 start with their
// first object, which in a snapshot is a dictionary or a list.
bool is_pickle(std::string_view start) {
  return starts_with_any(start, {"\x80\2", "\x80\3", "\x80\4", "\x80\5", "(dp0\n", "(dp1\n",
                                 "(lp0\n", "(lp1\n", "(dV", "(l(d", "}q\0"sv, "}q\1", "]q\0"sv,
                                 "]q\1", "}(X", "](}", "ccollections\n"});
}

const char *binary_format_refusal(std::string_view start) {
  if (is_pickle(start) || is_zipped_pickle(start))
    return "this is a Python pickle, such as PyTorch's memory snapshot, and gov reads CSV; convert "
           "a snapshot with python3 -m gov.snapshot SNAPSHOT run.csv, or record a log by running "
           "PyTorch on gov with GOV_CONFIG=trace=run.csv";
  if (starts_with_any(start, {"PK\3\4", "PK\5\6"}))
    return "this is a zip archive or a workbook; unpack it or save it as CSV";
  if (has_at(start, 257, "ustar\0"sv) || has_at(start, 257, "ustar  \0"sv))
    return "this is a tar archive; unpack it";
  if (start.starts_with("\x28\xb5\x2f\xfd"))
    return "this is zstd data; unpack it or save it as CSV";
  if (start.starts_with("\xfd\x37zXZ"))
    return "this is xz data; unpack it or save it as CSV";
  if (start.starts_with("BZh") && has_at(start, 4, "1AY&SY"))
    return "this is bzip2 data; unpack it or save it as CSV";
  if (start.starts_with("\x1f\x8b"))
    return "this is gzipped twice; unpack it or save it as CSV";
  return nullptr;
}

const char *text_format_refusal(std::string_view line) {
  // The banner is absent at the higher log levels, but every line has [thread][time][level].
  if (contains_any(line, {"RMM LOG BEGIN", "][Stream ", "][trace ]", "][debug ]", "][info  ]",
                          "][warning]", "][error ]"}))
    return "this is RMM's debug log, which does not list allocations and frees as CSV; record them "
           "with RMM's logging_resource_adaptor, or in Python with "
           "rmm.reinitialize(logging=True, log_file_name=\"run.csv\")";
  if (contains_any(line, {"PyTorch CUDA memory summary"}))
    return "this is PyTorch's memory summary, which has only totals; record a log by running "
           "PyTorch on gov with GOV_CONFIG=trace=run.csv";
  if (contains_any(line, {R"("gov-report")"}))
    return "this is a JSON report, which lists no allocations; gov report draws it as a page";
  return nullptr;
}

bool has_log_header(std::string_view text) {
  const Header header(trace_columns(false));
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    // A string in JSON can hold any words.
    if (line.find("\":") == line.npos && header.would_accept(line))
      return true;
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return false;
}

} // namespace gov::cli
