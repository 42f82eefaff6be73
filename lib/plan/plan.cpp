// This file turns a model's tensors into a layout, and captures the graph that uploads the inputs,
// runs the model and downloads the outputs. Its caller has the executor to itself.
#include "plan/plan.hpp"

#include "transfer/batch.hpp"

namespace gov {
namespace {

constexpr uint64_t most_align = 2 * MiB;

const char *problem_of(const gov_plan_tensor &tensor) {
  if (tensor.role > GOV_PLAN_OUTPUT || tensor.reserved != 0)
    return "has an unknown role, or `reserved` is not 0";
  if (tensor.align > most_align || (tensor.align != 0 && !is_power_of_two(tensor.align)))
    return "has an alignment that is not a power of two up to 2 MiB";
  if (std::max({tensor.bytes, tensor.begin, tensor.end}) >= max_bytes)
    return "has a size or a step of 2^60 or more";
  if (tensor.role == GOV_PLAN_SCRATCH && tensor.bytes != 0 && tensor.begin >= tensor.end)
    return "is never live; it needs begin < end";
  return nullptr;
}

} // namespace

// Checks the model's tensors, and turns each into an item for the static planner. The graph uploads
// inputs first and downloads outputs last, so an input is live from step 0 and an output to the
// end. The run's sizes become one more input, which is live throughout.
Plan::Plan(Device &device, std::vector<gov_plan_tensor> tensors, uint32_t rank)
    : device_(device), tensors_(std::move(tensors)) {
  uint64_t steps = 1;
  for (size_t index = 0; index < tensors_.size(); ++index) {
    if (const char *problem = problem_of(tensors_[index]))
      fail(GOV_ERROR_CALLBACK, "tensor %zu %s", index, problem);
    steps = std::max({steps, tensors_[index].begin + 1, tensors_[index].end});
  }
  tensors_.push_back({rank * sizeof(int64_t), 0, 0, steps, GOV_PLAN_INPUT, 0});
  for (const gov_plan_tensor &tensor : tensors_) {
    gov_layout_item item{tensor.bytes, std::max(tensor.align, placement_step), tensor.begin,
                         tensor.end};
    if (tensor.role == GOV_PLAN_INPUT)
      item = {item.bytes, item.align, 0, std::max<uint64_t>(item.end, 1)};
    item.end = tensor.role == GOV_PLAN_OUTPUT ? steps : std::max(item.begin, item.end);
    items_.push_back(item);
    largest_align_ = std::max(largest_align_, item.align);
    staging_bytes_ += tensor.role == GOV_PLAN_SCRATCH ? 0 : round_up(tensor.bytes, placement_step);
  }
  bound_bytes_ = compute_layout(items_, 0, 0).arena_bytes;
  host_.resize(tensors_.size());
}

void Plan::place_staging(gov_address start) {
  for (size_t index = tensors_.size(); index-- > 0;) {
    if (tensors_[index].role != GOV_PLAN_SCRATCH)
      host_[index] = std::exchange(start, start + round_up(tensors_[index].bytes, placement_step));
  }
}

uint64_t Plan::lay_out(uint64_t effort) {
  if (layout_.offsets.empty())
    layout_ = compute_layout(items_, effort, 0);
  return layout_.arena_bytes;
}

void Plan::stage(Stream &stream, uint32_t role, std::span<const gov_address> on_device) const {
  const bool input = role == GOV_PLAN_INPUT;
  std::vector<Copy> copies;
  for (size_t index = 0; index < tensors_.size(); ++index)
    if (tensors_[index].role == role)
      copies.push_back(input ? Copy{on_device[index], host_[index], tensors_[index].bytes}
                             : Copy{host_[index], on_device[index], tensors_[index].bytes});
  // No use is recorded, because that would put a user object on the graph. One of the driver's
  // threads allocates after each launch of such a graph, and a warm run must not allocate.
  transfer_kept(stream,
                {sizeof(gov_batch), 0, input ? GOV_DIRECTION_UPLOAD : GOV_DIRECTION_DOWNLOAD,
                 GOV_PATH_FASTEST, copies.data(), copies.size(), nullptr, 0});
}

// The capture has usually ended already, or is broken, and ending it then fails. That is a real
// failure only if the stream is still capturing.
void Plan::end_stale_capture(Stream &stream) {
  Device &device = stream.device();
  try {
    device.destroy_graph(device.end_capture(stream.handle()));
  } catch (...) {
    if (stream.capture_state() != Capture::none)
      throw;
  }
}

void Plan::capture(Stream &stream, gov_address start, const Enqueue &enqueue) {
  std::vector<gov_address> addresses = layout_.offsets;
  for (gov_address &address : addresses)
    address += start;
  stream.allow_captures();
  stream.synchronize();
  device_.capture_gate().capture([&] { record(stream, addresses, enqueue); });
  builds_ = builds_ + 1;
  warm_bytes_ = layout_.arena_bytes;
}

void Plan::record(Stream &stream, std::span<const gov_address> addresses, const Enqueue &enqueue) {
  device_.begin_capture(stream.handle());
  AtScopeEnd abandon([&] {
    best_effort("ending a failed build's capture",
                [&] { device_.destroy_graph(device_.end_capture(stream.handle())); });
  });
  stage(stream, GOV_PLAN_INPUT, addresses);
  enqueue(addresses);
  if (stream.capture_state() != Capture::active)
    fail(GOV_ERROR_CAPTURING,
         "the model's enqueue broke the capture; it must not wait for the stream, "
         "or for work outside the capture");
  stage(stream, GOV_PLAN_OUTPUT, addresses);
  abandon.dismiss();
  graph_ = device_.end_capture(stream.handle());
}

void Plan::run(Stream &stream) {
  device_.launch(stream.handle(), graph_);
  runs_ = runs_ + 1;
  device_.synchronize(stream.handle());
}

void Plan::evict() noexcept {
  if (is_warm())
    device_.destroy_graph(graph_);
  warm_bytes_ = 0;
}

} // namespace gov
