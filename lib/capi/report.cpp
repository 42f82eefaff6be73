// The entry points of <gov/report.h> give reports as text. The provider is locked for the snapshot,
// but not while the text is written.
#include "capi/call.hpp"

#include "observe/report.hpp"
#include "policy/reports.hpp"

using namespace gov;

gov_status gov_provider_report(gov_provider *provider, uint32_t which, char **out,
                               gov_error *error) {
  return guard_device(__func__, error, [&] {
    char *&text = required(out, "out");
    if (which > GOV_REPORT_LAST_REFUSAL)
      fail(GOV_ERROR_INVALID_ARGUMENT, "`which` is %u, not one of GOV_REPORT_*", which);
    Provider &self = unwrap(provider);
    const std::string report = which == GOV_REPORT_NOW
                                   ? write_report(self.inspector.snapshot(policy::most_map_blocks))
                                   : self.inspector.last_refusal();
    text = report.empty() ? nullptr : give_text(report);
  });
}

void gov_text_free(char *text) { std::free(text); }
