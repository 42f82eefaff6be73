// The entry points of <gov/sleep.h> put a provider to sleep and wake it. The provider does the
// locking.
#include "capi/call.hpp"

using namespace gov;

gov_status gov_provider_sleep(gov_provider *provider, const gov_sleep_options *options,
                              uint64_t *released_bytes, gov_error *error) {
  return guard_device(__func__, error, [&] {
    SleepRequest request;
    if (options) {
      const gov_sleep_options asked = read_struct(options, "options");
      check_flags(asked.flags, GOV_SLEEP_DISCARD, "options->flags");
      const bool keep_all = (asked.flags & GOV_SLEEP_DISCARD) == 0;
      if (keep_all && asked.keep_tag_count != 0)
        fail(GOV_ERROR_INVALID_ARGUMENT,
             "options->keep_tags needs GOV_SLEEP_DISCARD; without it everything is saved");
      request = {keep_all,
                 checked_array(asked.keep_tags, asked.keep_tag_count, "options->keep_tags"),
                 static_cast<Provider *>(asked.pinned), asked.timeout_ns};
      std::ranges::for_each(request.keep_tags, check_tag);
    }
    const uint64_t released = unwrap(provider).sleep.sleep(request);
    if (released_bytes)
      *released_bytes = released;
  });
}

gov_status gov_provider_wake(gov_provider *provider, const gov_claim_options *options,
                             gov_shortfall *shortfall, gov_error *error) {
  return guard_claim(__func__, options, shortfall, error,
                     [&](const Terms &terms) { unwrap(provider).sleep.wake(terms); });
}

int32_t gov_provider_is_asleep(const gov_provider *provider) {
  return provider && static_cast<const Provider *>(provider)->life.is_asleep();
}
