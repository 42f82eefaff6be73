// What an allocation tries, step by step, when its stream has no block for it.
#pragma once

#include "provider/provider.hpp"

namespace gov {

class Provider::SlowPath : Immovable {
public:
  SlowPath(Provider &provider, const Request &request, Lane &lane)
      : provider_(provider), arena_(provider.arena_), request_(request), lane_(lane),
        has_stream_(&lane != &provider.lanes_.idle()), claim_(provider.make_claim(request.terms)) {}

  ~SlowPath() {
    if (claim_.waited_ns() != 0)
      provider_.waited_ns_ += claim_.waited_ns();
  }

  Block &from_arena();
  Block &from_injected();

private:
  void require_possible(const Shape &shape);
  void fence_own_frees();
  void collect_others(SizeClass size_class);
  Block *take_mapped(const Shape &shape);
  Block *take_stashed(const Shape &shape);
  Block *take_collected(const Shape &shape);
  Block *take_grown(const Shape &shape);
  Block *take_at_limit(const Shape &shape);
  bool is_crowded();
  Shortage shortage_of(const Shape &shape, const Grown &grown);
  std::optional<Shortage> try_arena(const Shape &shape);
  std::optional<Shortage> try_injected();
  [[noreturn]] void refuse(const Shortage &shortage) {
    provider_.refuse(request_, claim_, shortage);
  }

  Provider &provider_;
  Arena &arena_;
  const Request &request_;
  Lane &lane_;
  bool has_stream_;
  Growth growth_ = Growth::moving;
  Claim claim_;
  Block *block_ = nullptr; // what the last attempt got

  // An injected allocator's latest refusal, and how much memory had come back before that call.
  struct Refused {
    Error error;
    Shortage shortage;
    uint64_t changes;
  };
  std::optional<Refused> refused_;
};

} // namespace gov
