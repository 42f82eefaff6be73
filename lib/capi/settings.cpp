// The entry points of <gov/settings.h> read and change a provider's settings. The settings have
// their own lock.
#include "capi/call.hpp"

using namespace gov;

gov_status gov_provider_configure(gov_provider *provider, const char *settings, gov_error *error) {
  return guard_device(__func__, error,
                      [&] { unwrap(provider).settings.apply(&required(settings, "settings")); });
}

gov_status gov_provider_settings(gov_provider *provider, char **out, gov_error *error) {
  return guard(__func__, error, [&] {
    char *&text = required(out, "out");
    text = give_text(unwrap(provider).settings.describe());
  });
}
