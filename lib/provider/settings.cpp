// Applying settings to a provider, and reading them back.
#include "provider/provider.hpp"
#include "provider/settings_text.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace gov {
namespace {

template <class Action>
void for_setting(const char *key, Action action) {
  try {
    action();
  } catch (const Error &error) {
    throw make_error(error.status, error.native_code, "the setting `%s`: %s", key, error.message);
  }
}

// So that a bad path shows now, and not as a report that is missing when it is needed.
void require_writable(const std::string &path) {
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  errno = EISDIR;
  if ((exists && S_ISDIR(status.st_mode)) ||
      access((exists ? path : path.substr(0, path.rfind('/') + 1)).c_str(), W_OK) != 0)
    fail_system(GOV_ERROR_INVALID_ARGUMENT, ("checking " + path).c_str());
}

} // namespace

void Provider::configure(std::string_view text) {
  Settings wanted = Settings::parse(text, id_.ordinal);
  if (wanted.limit && wanted.limit->share != 0)
    wanted.limit->bytes =
        std::max<uint64_t>(1, static_cast<uint64_t>(wanted.limit->share *
                                                    static_cast<long double>(pages_.free_bytes())));
  {
    const std::scoped_lock lock(settings_mutex_);
    // Keeps a first allocation from beginning between the check and the change.
    const std::scoped_lock unserved(mutex_);
    const bool toggles = wanted.isolate && *wanted.isolate != is_isolating();
    if (toggles)
      for_setting("isolate", [&] {
        require_open();
        if (pinned_ || (injected_.is_installed() && !is_isolating()))
          fail(GOV_ERROR_UNSUPPORTED,
               "it stands in for the arena's device memory, and this "
               "provider %s",
               pinned_ ? "is pinned" : "has an injected allocator");
        if (served_ || admitted_ != 0)
          fail(GOV_ERROR_ALREADY_SERVING,
               "the provider has served memory; set it before the first allocation");
      });
    const std::string report_path = wanted.oom_report.value_or(refusal_path_);
    if (!report_path.empty() && is_same_file(report_path, wanted.trace.value_or(trace_.path())))
      fail(GOV_ERROR_INVALID_ARGUMENT, "the settings `trace` and `oom_report` name the same file");
    if (wanted.oom_report && !report_path.empty())
      for_setting("oom_report", [&] { require_writable(report_path); });
    // The last step that can fail.
    if (wanted.trace)
      for_setting("trace", [&] { trace_.switch_to(*wanted.trace); });
    if (wanted.oom_report)
      refusal_path_.swap(*wanted.oom_report);
    if (wanted.limit)
      budget_.set_limit(wanted.limit->bytes);
    if (toggles)
      injected_.install(*wanted.isolate ? injected_.isolating() : Injected::Allocator{});
    update_warm();
  }
  if (trace_.is_on())
    worker_.wake();
  shed_overdrafts(budget_);
}

std::string Provider::settings() {
  const std::scoped_lock lock(settings_mutex_);
  return "limit=" + Settings::format_size(budget_.limit()) +
         ",trace=" + Settings::format_path(trace_.path()) +
         ",oom_report=" + Settings::format_path(refusal_path_) +
         ",isolate=" + (is_isolating() ? "on" : "off");
}

} // namespace gov
