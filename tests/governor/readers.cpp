#include "readers.h"

#include "input/trace.hpp"

#include <nlohmann/json.hpp>

namespace {

using nlohmann::json;

json &loaded() {
  static json document;
  return document;
}

const json *find(const char *pointer) {
  const json::json_pointer path(pointer);
  return loaded().contains(path) ? &loaded().at(path) : nullptr;
}

} // namespace

int json_load(const char *text) {
  loaded() = json::parse(text, nullptr, false);
  return loaded().is_discarded() ? 0 : 1;
}

uint64_t json_number(const char *pointer) {
  const json *value = find(pointer);
  return value && value->is_number_unsigned() ? value->get<uint64_t>() : UINT64_MAX;
}

const char *json_text(const char *pointer) {
  const json *value = find(pointer);
  return value && value->is_string() ? value->get_ref<const std::string &>().c_str() : "(absent)";
}

uint64_t json_length(const char *pointer) {
  const json *value = find(pointer);
  return value && value->is_array() ? value->size() : UINT64_MAX;
}

void summarise_trace(const char *path, trace_summary *out) {
  try {
    const gov::cli::Trace trace = gov::cli::read_trace(path);
    *out = {trace.allocations, trace.peak_live_bytes};
  } catch (const std::exception &) {
    *out = {UINT64_MAX, 0};
  }
}
