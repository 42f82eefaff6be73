// A lease charges a budget for memory that gov does not allocate, such as another library's. It is
// thread-safe.
#pragma once

#include "budget/claim.hpp"

struct gov_lease {};

namespace gov {

class Lease : public gov_lease, public Counted<Lease> {
public:
  // Makes a lease of no bytes.
  static Ref<Lease> create(Budget &budget) { return Ref<Lease>(new Lease(budget)); }
  void last_release();

  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  void grow(uint64_t bytes, const Terms &terms);
  // Does the same as grow(), for bytes that are not memory yet and so do not raise the peak.
  void reserve(uint64_t bytes, const Terms &terms);
  // Charges for memory that already exists, even if that passes a limit.
  void record(uint64_t bytes);
  void shrink(uint64_t bytes);

private:
  explicit Lease(Budget &budget) : budget_(share(&budget)) {}
  void add(uint64_t bytes);

  Ref<Budget> budget_;
  std::atomic<uint64_t> bytes_{0};
};

} // namespace gov
