// Calling a host's function that can fail.
#pragma once

#include "base/process.hpp"
#include "device/device.hpp"

namespace gov {

// Runs `callback(gov_error *)` in the device's context, as a callback of `subject`. A failure keeps
// the host's status and words, after "`whose` `name` failed".
template <class Callback>
gov_error call_host(Device &device, const void *subject, const char *whose, const char *name,
                    Callback callback) noexcept {
  gov_error result{};
  bool ran = false;
  auto body = [&] {
    ran = true;
    const process::CallbackScope scope(subject);
    gov_error theirs{};
    const gov_status status = callback(&theirs);
    theirs.message[sizeof theirs.message - 1] = '\0';
    if (status != GOV_OK)
      result = make_error(status, theirs.native_code, "%s %s failed: %s", whose, name,
                          theirs.message[0] ? theirs.message : "it gave no message");
  };
  try {
    try {
      device.run_in_context([](void *self) { (*static_cast<decltype(body) *>(self))(); }, &body);
    } catch (...) {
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

// There is no later chance, so it runs without the context if that cannot be made current.
inline void call_destroy(Device &device, const void *subject, void (*destroy)(void *),
                         void *self) noexcept {
  const auto once = [&](gov_error * /*error*/) {
    std::exchange(destroy, nullptr)(self);
    return GOV_OK;
  };
  if (destroy)
    call_host(device, subject, "the host's", "destroy", once);
  const process::CallbackScope scope(subject);
  if (destroy)
    succeeds([&] { once(nullptr); });
}

} // namespace gov
