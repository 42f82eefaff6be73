#include "output/report.hpp"

#include "text.hpp"

#include <iomanip>

namespace gov::cli {
namespace {

template <typename... Parts>
std::string row(const char *label, const Parts &...parts) {
  return concat("  ", std::left, std::setw(20), label, parts..., '\n');
}

std::string capability_names(std::uint32_t bits) {
  std::string names;
  for (const Capability &capability : capabilities)
    if ((bits & capability.bit) != 0)
      names += concat(names.empty() ? "" : ", ", capability.name);
  return names.empty() ? "none" : names;
}

std::string times_live(std::uint64_t bytes, const Trace &trace) {
  if (trace.peak_live_bytes == 0)
    return format_bytes(bytes);
  const double ratio = static_cast<double>(bytes) / static_cast<double>(trace.peak_live_bytes);
  return concat(format_bytes(bytes), " (", format_fixed(ratio, 3), " x peak live)");
}

} // namespace

std::string abi_version() {
  const std::uint32_t version = gov_abi_version();
  return concat(version >> 16U, '.', version & 0xffffU);
}

std::string driver_version(const gov_device_info &info) {
  return concat(info.driver_version / 1000, '.', info.driver_version % 1000 / 10);
}

std::string compute_capability(const gov_device_info &info) {
  return concat(info.compute_capability / 10, '.', info.compute_capability % 10);
}

std::string info_table(const Inventory &inventory) {
  std::string out = concat("gov ", GOV_COMMAND_VERSION, ", library ABI ", abi_version(), '\n');
  if (!inventory.no_gpu_reason.empty())
    out += concat("\nNo GPU: ", inventory.no_gpu_reason, '\n');
  for (const auto &[device, info] : inventory.devices) {
    out += concat('\n', device_name(device), '\n');
    out += row("name", info.name);
    out += row("memory", format_bytes(info.total_bytes));
    if (device.kind == GOV_DEVICE_CUDA) {
      out += row("driver", "CUDA ", driver_version(info));
      out += row("compute capability", compute_capability(info));
    }
    out += row("granule", info.granule_bytes == 0 ? "none" : format_bytes(info.granule_bytes));
    out += row("capabilities", capability_names(info.capabilities));
  }
  return out;
}

std::string replay_table(const Trace &trace, const ReplayOptions &options,
                         const ReplayResult &result) {
  std::string out = concat(trace.name, " on ", device_name(options.device), '\n');
  out += row("allocations", format_count(trace.allocations), " on ", trace.streams,
             trace.streams == 1 ? " stream" : " streams");
  out += row("failed allocations", format_count(result.failed_allocations));
  out += row("peak live", format_bytes(trace.peak_live_bytes));
  out += row("peak committed", times_live(result.peak_committed_bytes, trace));
  if (options.limit_bytes != 0)
    out += row("limit", times_live(options.limit_bytes, trace));
  out += row("pages moved", format_count(result.pages_moved), " in the first pass, ",
             format_count(result.warm_pages_moved), " in the last");
  out += row("first pass", format_fixed(result.first_pass_seconds * 1e3, 1), " ms");
  out += row("warm pair", format_fixed(result.warm_ns_per_pair, 0), " ns");
  if (result.verdict)
    out += row("verified", format_count(result.verdict->checked_blocks), " blocks, ",
               format_count(result.verdict->damaged_blocks), " damaged");
  return out;
}

std::string plan_table(const Buffers &buffers, const PlanOptions &options, const Plan &plan) {
  const auto exactly = [](std::uint64_t bytes) {
    return concat(format_count(bytes), " bytes", bytes < 1024 ? "" : ", " + format_bytes(bytes));
  };
  const std::uint64_t arena = plan.result.arena_bytes;
  const std::uint64_t bound = plan.result.lower_bound_bytes;
  const double ratio = bound == 0 ? 1 : static_cast<double>(arena) / static_cast<double>(bound);
  std::string out = concat(buffers.name, '\n');
  out += row("buffers", format_count(buffers.ids.size()), ", aligned to ", options.align);
  out += row("lower bound", exactly(bound));
  out += row("arena", exactly(arena), " (", format_fixed(ratio, 3), " x lower bound)");
  out += row("effort spent", format_count(plan.result.effort_spent));
  return out;
}

} // namespace gov::cli
