// This file sorts the buckets by their number of elements, and finds the first that fits. Nothing
// changes after the constructor.
#include "plan/buckets.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <string>

namespace gov {

Buckets::Buckets(std::span<const int64_t> shapes, uint32_t rank)
    : shapes_(shapes.begin(), shapes.end()), rank_(rank) {
  std::vector<uint64_t> products(shapes.size() / rank, 1);
  for (uint32_t bucket = 0; bucket < products.size(); ++bucket) {
    for (const int64_t size : std::span(shape(bucket), rank))
      if (size < 0 || __builtin_mul_overflow(products[bucket], size, &products[bucket]))
        fail(GOV_ERROR_INVALID_ARGUMENT,
             "bucket %u has a negative dimension, or their product overflows", bucket);
    by_size_.push_back(bucket);
  }
  std::ranges::sort(by_size_, {},
                    [&](uint32_t bucket) { return std::pair(products[bucket], bucket); });
}

uint32_t Buckets::choose(const int64_t *sizes) const {
  const std::span wanted(sizes, rank_);
  const bool negative = std::ranges::min(wanted) < 0;
  for (const uint32_t bucket : by_size_)
    if (!negative && std::ranges::equal(wanted, std::span(shape(bucket), rank_), std::less_equal{}))
      return bucket;
  std::string text;
  for (const int64_t size : wanted)
    text += (text.empty() ? "" : " x ") + std::to_string(size);
  fail(GOV_ERROR_INVALID_ARGUMENT, "the sizes %.200s %s", text.c_str(),
       negative ? "have a negative one" : "fit no bucket; add a larger one, or split the batch");
}

} // namespace gov
