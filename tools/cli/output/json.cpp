// Programs depend on these keys: one may be added, but none renamed, removed or given a new meaning
// without a new format_version.
#include "output/report.hpp"

#include "output/warnings.hpp"

#include <nlohmann/json.hpp>

namespace gov::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

// A file name can be any bytes, and JSON is UTF-8.
std::string print(const Json &json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json unless_empty(const std::string &text) { return text.empty() ? Json() : Json(text); }

Json device_json(const DeviceEntry &entry) {
  const gov_device_info &info = entry.info;
  const bool cuda = entry.device.kind == GOV_DEVICE_CUDA;
  Json names = Json::array();
  for (const Capability &capability : capabilities)
    if ((info.capabilities & capability.bit) != 0)
      names.push_back(capability.name);
  return {
      {"device", device_name(entry.device)},
      {"name", std::string(info.name)},
      {"total_bytes", info.total_bytes},
      {"granule_bytes", info.granule_bytes},
      {"driver_version", cuda ? Json(driver_version(info)) : Json()},
      {"compute_capability", cuda ? Json(compute_capability(info)) : Json()},
      {"capabilities", names},
  };
}

} // namespace

std::string info_json(const Inventory &inventory) {
  Json devices = Json::array();
  for (const DeviceEntry &entry : inventory.devices)
    devices.push_back(device_json(entry));
  return print({
      {"format_version", format_version},
      {"version", GOV_COMMAND_VERSION},
      {"abi_version", abi_version()},
      {"no_gpu_reason", unless_empty(inventory.no_gpu_reason)},
      {"devices", devices},
  });
}

std::string replay_json(const Trace &trace, const ReplayOptions &options,
                        const ReplayResult &result) {
  const std::optional<Verdict> &verdict = result.verdict;
  return print({
      {"format_version", format_version},
      {"trace", trace.name},
      {"device", device_name(options.device)},
      {"limit_bytes", options.limit_bytes == 0 ? Json() : Json(options.limit_bytes)},
      {"streams", trace.streams},
      {"allocations", trace.allocations},
      {"failed_allocations", result.failed_allocations},
      {"first_failure", unless_empty(result.first_failure)},
      {"peak_live_bytes", trace.peak_live_bytes},
      {"peak_committed_bytes", result.peak_committed_bytes},
      {"pages_moved", result.pages_moved},
      {"warm_pages_moved", result.warm_pages_moved},
      {"first_pass_seconds", result.first_pass_seconds},
      {"warm_ns_per_pair", result.warm_ns_per_pair},
      {"verified_blocks", verdict ? Json(verdict->checked_blocks) : Json()},
      {"damaged_blocks", verdict ? Json(verdict->damaged_blocks) : Json()},
      {"unknown_frees", trace.unknown_frees.count},
      {"missing_frees", trace.missing_frees.count},
      {"logged_failures", trace.logged_failures.count},
      {"live_blocks_at_end", trace.never_freed},
      {"other_lines", trace.other_lines.count},
      {"cut_line", trace.cut_line == 0 ? Json() : Json(trace.cut_line)},
      {"warnings", warnings_of(trace)},
  });
}

std::string plan_json(const Buffers &buffers, const PlanOptions &options, const Plan &plan) {
  // Appended, since inserting by key searches all the keys before it.
  Json::object_t offsets;
  offsets.reserve(buffers.ids.size());
  for (std::size_t i = 0; i < buffers.ids.size(); ++i)
    offsets.emplace_back(buffers.ids[i], plan.offsets[i]);
  return print({
      {"format_version", format_version},
      {"file", buffers.name},
      {"align", options.align},
      {"buffers", buffers.ids.size()},
      {"arena_bytes", plan.result.arena_bytes},
      {"lower_bound_bytes", plan.result.lower_bound_bytes},
      {"effort_spent", plan.result.effort_spent},
      {"warnings", warnings_of(buffers)},
      {"offsets", Json(std::move(offsets))},
  });
}

} // namespace gov::cli
