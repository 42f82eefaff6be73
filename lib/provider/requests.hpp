// What callers hand to a provider.
#pragma once

#include "budget/claim.hpp"

#include <gov/tag.h>

#include <span>

namespace gov {

class Provider;
class Stream;
struct Lane;

struct Request {
  uint64_t bytes = 0;
  uint64_t align = 0;
  Stream *stream = nullptr;
  gov_tag tag = 0;
  Terms terms{};
  const char *purpose = "allocate"; // for a report
};

struct ProviderOptions {
  gov_device device{};
  bool pinned = false;
  uint64_t limit = 0;
  Budget *parent = nullptr;
  std::string name = "provider";
};

struct SleepRequest {
  bool keep_all = true;
  std::span<const gov_tag> keep_tags;
  Provider *pinned = nullptr;
  uint64_t timeout_ns = GOV_FOREVER;
};

// Who is to be recorded as using buffers: a stream, and the graph that it is capturing, if any.
struct User {
  Lane *stream = nullptr;
  Lane *graph = nullptr;
};

} // namespace gov
