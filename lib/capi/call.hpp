// What every entry point shares: stopping exceptions, and checking arguments.
#pragma once

#include "provider/provider.hpp"

#include <gov/gov.h>

namespace gov::capi {

// Turns the exception being handled into a status, and a message that names the function.
[[gnu::cold]] gov_status report(const char *function, gov_error *error) noexcept;

template <class Body>
gov_status guard(const char *function, gov_error *error, Body body) noexcept {
  try {
    if (!process::is_ordinary()) [[unlikely]]
      process::require_running();
    body();
    return GOV_OK;
  } catch (...) {
    return report(function, error);
  }
}

// For a call that may reach the driver.
template <class Body>
gov_status guard_device(const char *function, gov_error *error, Body body) noexcept {
  return guard(function, error, [&] {
    process::require_device_access();
    body();
  });
}

template <class T>
T &required(T *pointer, const char *name) {
  if (!pointer) [[unlikely]]
    fail(GOV_ERROR_INVALID_ARGUMENT, "`%s` is null", name);
  return *pointer;
}

template <class T>
std::span<T> checked_array(T *items, uint64_t count, const char *name) {
  if (count > UINT32_MAX)
    fail(GOV_ERROR_INVALID_ARGUMENT, "`%s` has a count of %" PRIu64 ", which is 2^32 or more", name,
         count);
  return count == 0 ? std::span<T>{} : std::span<T>{&required(items, name), count};
}

inline Provider &unwrap(gov_provider *provider) {
  return static_cast<Provider &>(required(provider, "provider"));
}

inline const Provider &unwrap(const gov_provider *provider) {
  return static_cast<const Provider &>(required(provider, "provider"));
}

inline Stream &unwrap(gov_stream *stream, const char *name = "stream") {
  return static_cast<Stream &>(required(stream, name));
}

inline Stream *unwrap_optional(gov_stream *stream) { return static_cast<Stream *>(stream); }

void check_flags(uint32_t flags, uint32_t known, const char *name);
void check_tag(gov_tag tag);

// Growable structs, which all start with a uint32_t struct_size.
enum class UnknownTail : uint8_t { must_be_zero, ignored };
uint32_t checked_size(const void *theirs, const char *name);
void read_sized(void *ours, size_t size, const void *theirs, const char *name, UnknownTail tail);
void write_sized(void *theirs, const void *ours, size_t size);

template <class T>
T read_struct(const T *theirs, const char *name, UnknownTail tail = UnknownTail::must_be_zero) {
  T ours{};
  read_sized(&ours, sizeof ours, theirs, name, tail);
  return ours;
}

// Checks the destination at once, so that a bad one is refused before anything is done.
template <class T>
class StructOut {
public:
  StructOut(T *theirs, const char *name) : theirs_(theirs) { checked_size(theirs, name); }
  void write(const T &ours) const { write_sized(theirs_, &ours, sizeof ours); }

private:
  T *theirs_;
};

} // namespace gov::capi
