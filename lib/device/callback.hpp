// gov calls a host's functions, such as an injected allocator's, through these helpers. They keep
// no state, so any thread may use them. The caller must hold no lock, since the host can block or
// call gov again.
#pragma once

#include "device/device.hpp"
#include "os/process.hpp"

namespace gov {

// A call that gives something back to the host is owed: to skip it would be a leak.
enum class HostDuty : uint8_t { asked, owed };

// Runs `callback(gov_error *)` in the device's context, as a callback of `subject`. A failure keeps
// the host's status and words, after "`whose` `name` failed".
//
// What a callback did cannot be undone, so a failure to leave the context afterwards does not
// replace its result. Unless the call is owed, an empty run comes first and reports that failure.
template <class Callback>
gov_error call_host(Device &device, const void *subject, const char *whose, const char *name,
                    Callback callback, HostDuty duty = HostDuty::asked) noexcept {
  gov_error result{};
  bool ran = false;
  bool returned = false;
  auto body = [&] {
    ran = true;
    const process::CallbackScope scope(subject);
    gov_error theirs{};
    const gov_status status = callback(&theirs);
    returned = true;
    theirs.message[sizeof theirs.message - 1] = '\0';
    if (status != GOV_OK)
      result = make_error(status, theirs.native_code, "%s %s failed: %s", whose, name,
                          theirs.message[0] ? theirs.message : "it gave no message");
  };
  try {
    try {
      if (duty == HostDuty::asked)
        device.run_in_context([](void * /*nothing*/) {}, nullptr);
      device.run_in_context([](void *self) { (*static_cast<decltype(body) *>(self))(); }, &body);
    } catch (...) {
      if (returned) {
        suppress_error("leaving the context after a callback");
        return result;
      }
      // On a lost device the context may not bind, but the host is still owed its calls.
      if (ran || !device.is_lost())
        throw;
      body();
    }
  } catch (...) {
    result = current_error();
    if (ran)
      result =
          make_error(GOV_ERROR_CALLBACK, 0, "%s %s threw (%.300s)", whose, name, result.message);
  }
  return result;
}

// Calls a host's destroy function exactly once. There is no later chance, so it runs without the
// device's context if that cannot be made current.
inline void call_destroy(Device &device, const void *subject, void (*destroy)(void *),
                         void *self) noexcept {
  const auto once = [&](gov_error * /*error*/) {
    std::exchange(destroy, nullptr)(self);
    return GOV_OK;
  };
  if (!destroy)
    return;
  if (const Error error{call_host(device, subject, "the host's", "destroy", once, HostDuty::owed)};
      error.status != GOV_OK)
    suppress_error("calling the host's destroy", error);
  const process::CallbackScope scope(subject);
  if (destroy)
    best_effort("calling the host's destroy", [&] { once(nullptr); });
}

} // namespace gov
