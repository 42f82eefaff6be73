// A plan is one bucket's tensors, their offsets in the workspace, and the graph that runs on them.
// It is warm while it has that graph. Only the thread that has the executor changes it, and any
// thread may read its figures.
#pragma once

#include "layout/layout.hpp"
#include "runtime/stream.hpp"

#include <gov/plan.h>

namespace gov {

class Plan : Immovable {
public:
  // Queues the model's work, given the tensors' addresses and then that of the sizes.
  using Enqueue = std::function<void(std::span<const gov_address>)>;

  Plan(Device &device, std::vector<gov_plan_tensor> tensors, uint32_t rank);
  ~Plan() { evict(); }

  [[nodiscard]] const gov_plan_tensor *tensors() const { return tensors_.data(); }
  [[nodiscard]] uint64_t largest_align() const { return largest_align_; }
  // The size of the quick layout. The one that lay_out() finds later is never larger.
  [[nodiscard]] uint64_t bound_bytes() const { return bound_bytes_; }
  [[nodiscard]] uint64_t staging_bytes() const { return staging_bytes_; }
  // Gives each input and output its place in the pinned buffer at `start`. The run's sizes come
  // first, so they are at the same address in every plan.
  void place_staging(gov_address start);
  [[nodiscard]] const gov_address *host() const { return host_.data(); }

  // Lays the tensors out, the first time only, and returns the bytes that they need.
  uint64_t lay_out(uint64_t effort);
  void capture(Stream &stream, gov_address start, const Enqueue &enqueue);
  // Ends the capture that a failed build could not.
  static void end_stale_capture(Stream &stream);
  void run(Stream &stream);
  void evict() noexcept;

  [[nodiscard]] bool is_warm() const { return warm_bytes() != 0; }
  [[nodiscard]] uint64_t warm_bytes() const { return warm_bytes_; }
  [[nodiscard]] uint64_t builds() const { return builds_; }
  [[nodiscard]] uint64_t runs() const { return runs_; }

private:
  void record(Stream &stream, std::span<const gov_address> addresses, const Enqueue &enqueue);
  void stage(Stream &stream, uint32_t role, std::span<const gov_address> on_device) const;

  Device &device_;
  std::vector<gov_plan_tensor> tensors_; // and then the sizes, as an input
  std::vector<gov_layout_item> items_;
  std::vector<gov_address> host_;
  uint64_t largest_align_ = placement_step;
  uint64_t bound_bytes_ = 0;
  uint64_t staging_bytes_ = 0;
  Layout layout_;
  GraphHandle graph_{};
  Peekable<uint64_t> warm_bytes_;
  Peekable<uint64_t> builds_;
  Peekable<uint64_t> runs_;
};

} // namespace gov
