// A bucket is one of the input shapes that an executor has a plan for. A run takes the smallest
// bucket that its sizes fit. The buckets never change, so any thread may read them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gov {

class Buckets {
public:
  Buckets(std::span<const int64_t> shapes, uint32_t rank);

  [[nodiscard]] uint32_t count() const { return static_cast<uint32_t>(by_size_.size()); }
  [[nodiscard]] uint32_t rank() const { return rank_; }
  [[nodiscard]] const int64_t *shape(uint32_t bucket) const {
    return &shapes_[size_t{bucket} * rank_];
  }
  [[nodiscard]] uint32_t choose(const int64_t *sizes) const;

private:
  std::vector<int64_t> shapes_;
  uint32_t rank_;
  std::vector<uint32_t> by_size_;
};

} // namespace gov
