// The process's providers: all of them for look-up by address, and one a device for the asking.
#pragma once

#include <gov/types.h>

#include <optional>

namespace gov {

class Provider;

namespace registry {

struct Found {
  Provider *provider;
  gov_buffer buffer;
};

void add(Provider &provider);
void remove(Provider &provider);
std::optional<Found> find(uint64_t address);
// Whether any provider has a stream on the device that is capturing.
bool any_capturing(gov_device device);

// Gives a new reference.
Provider &global(gov_device device);
void install_global(Provider &provider);

} // namespace registry
} // namespace gov
