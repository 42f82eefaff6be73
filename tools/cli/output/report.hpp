// What the commands print: tables for people, and JSON for programs.
#pragma once

#include "device.hpp"
#include "input/trace.hpp"
#include "plan.hpp"
#include "replay/replay.hpp"

#include <array>
#include <cstdint>
#include <string>

namespace gov::cli {

struct Capability {
  std::uint32_t bit;
  const char *name;
};

constexpr std::array<Capability, 2> capabilities{{
    {GOV_CAPABILITY_VIRTUAL_MEMORY, "virtual_memory"},
    {GOV_CAPABILITY_GRAPH_CAPTURE, "graph_capture"},
}};

// Each as "MAJOR.MINOR".
std::string abi_version();
std::string driver_version(const gov_device_info &info);
std::string compute_capability(const gov_device_info &info);

std::string info_table(const Inventory &inventory);
std::string info_json(const Inventory &inventory);

std::string replay_table(const Trace &trace, const ReplayOptions &options,
                         const ReplayResult &result);
std::string replay_json(const Trace &trace, const ReplayOptions &options,
                        const ReplayResult &result);

std::string plan_table(const Buffers &buffers, const PlanOptions &options, const Plan &plan);
std::string plan_json(const Buffers &buffers, const PlanOptions &options, const Plan &plan);
std::string plan_svg(const Buffers &buffers, const Plan &plan);

} // namespace gov::cli
