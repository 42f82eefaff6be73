// The general path of an allocation.
#include "provider/admission.hpp"
#include "provider/ladder.hpp"

namespace gov {

void Provider::require_same_device(const Stream &stream) const {
  if (&stream.device() != &device_)
    fail(GOV_ERROR_WRONG_DEVICE, "the stream is on %s, but the provider is on %s",
         DeviceName(stream.device().id()).text, DeviceName(id_).text);
}

void Provider::count_failure(gov_status status) {
  if (status == GOV_ERROR_OVER_BUDGET)
    ++failed_over_budget_;
  else if (status == GOV_ERROR_OUT_OF_MEMORY)
    ++failed_out_of_memory_;
  else if (status != GOV_ERROR_INVALID_ARGUMENT)
    ++failed_other_;
}

gov_buffer Provider::allocate_in(Lane &lane, const Request &request) {
  enforce_limit();
  lanes_.prepare(lane, request.tag);
  Admission admission(*this);
  Request climbing = request;
  if (lane.timeline.is_graph()) {
    climbing.terms.may_reclaim = false;
    climbing.terms.skips_queue = true;
  }
  // The host writes to pinned memory out of stream order, so it must be idle.
  SlowPath ladder(*this, climbing, pinned_ ? lanes_.idle() : lane);
  Block &block = injected_.is_installed() ? ladder.from_injected() : ladder.from_arena();
  admission.served = true;
  trace_.log(TraceLog::Action::allocate, block.start, request.bytes, request.stream, request.tag);
  const std::scoped_lock lock(lane.lock);
  return open_buffer(block, lane, request.bytes, request.tag);
}

gov_buffer Provider::allocate(const Request &request) {
  process::require_device_access();
  if (request.bytes >= max_bytes || request.align >= max_bytes)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "%" PRIu64 " bytes aligned to %" PRIu64 " is beyond any address space; check the "
         "arithmetic for a negative or wrapped size",
         request.bytes, request.align);
  if (request.stream) {
    require_same_device(*request.stream);
    request.stream->require_usable();
  }
  return counting_failure([&] {
    require_awake();
    if (device_.is_lost())
      device_.require_alive();
    Lane *lane = request.stream ? &request.stream->lane_in(*this) : &lanes_.idle();
    const Capture capture = request.stream ? request.stream->capture_state() : Capture::none;
    if (capture == Capture::broken)
      fail(GOV_ERROR_CAPTURING, "the stream is in a broken capture, or is the legacy stream while "
                                "a blocking stream captures; end that capture first");
    if (Lane *graph = capture == Capture::active ? graph_of(*lane) : nullptr)
      lane = graph;
    return allocate_in(*lane, request);
  });
}

} // namespace gov
