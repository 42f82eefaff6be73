// One bucket's tensors, their places, and the graph that runs on them.
#pragma once

#include "layout/layout.hpp"
#include "runtime/stream.hpp"

#include <gov/plan.h>

#include <functional>

namespace gov {

// Only whoever has the executor changes it. The figures can be read at any time.
class Plan : Immovable {
public:
  // Queues the model's work, given the tensors' addresses and then that of the sizes.
  using Enqueue = std::function<void(std::span<const gov_address>)>;

  Plan(Device &device, std::vector<gov_plan_tensor> tensors, uint32_t rank);
  ~Plan() { evict(); }

  [[nodiscard]] const gov_plan_tensor *tensors() const { return tensors_.data(); }
  [[nodiscard]] uint64_t largest_align() const { return largest_align_; }
  // No layout that it is given later is larger.
  [[nodiscard]] uint64_t bound_bytes() const { return bound_bytes_; }
  [[nodiscard]] uint64_t staging_bytes() const { return staging_bytes_; }
  // The sizes come first in it.
  void place_staging(gov_address start);
  [[nodiscard]] const gov_address *host() const { return host_.data(); }

  // Gives the bytes that it needs. The answer is kept.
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
