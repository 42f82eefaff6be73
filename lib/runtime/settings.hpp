// Applies a settings string to a provider, and reads the settings back. Either all of a string
// takes effect, or none of it does. Thread-safe: its mutex lets one call at a time through.
#pragma once

#include "backend/injected.hpp"
#include "observe/refusal.hpp"
#include "observe/trace_log.hpp"
#include "runtime/lifecycle.hpp"

namespace gov {

struct ProviderSettings {
  void apply(std::string_view text);
  std::string describe();

  const bool is_pinned;
  Lifecycle &life;
  CurrentBackend &backend;
  Backend &arena_backend;
  const InjectedParts &parts; // for the back end of `isolate`
  TraceLog &trace;
  RefusalLog &refusals;
  Worker &worker;
  PageSet &arena_pages;
  Mutex mutex{Rank::settings};
  std::optional<bool> shareable{}; // empty until it is set

private:
  std::unique_ptr<Backend> prepare_isolation(bool isolates) const;
};

} // namespace gov
