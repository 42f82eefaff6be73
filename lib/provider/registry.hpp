// The process's providers: all of them for look-up by address, and one a device for the asking.
#pragma once

#include "base/scope.hpp"

#include <gov/types.h>

#include <optional>
#include <vector>

namespace gov {

class Device;
class ReclaimSources;
class Provider;

namespace registry {

struct Found {
  Provider *provider;
  gov_buffer buffer;
};

void add(Provider &provider);
void remove(Provider &provider);
// Keeps every provider from being destroyed, for a run of look-ups.
class Reader : Immovable {
public:
  Reader();
  ~Reader();

  [[nodiscard]] std::optional<Found> find(uint64_t address) const;
  // Whether an address is in an arena, live or not.
  [[nodiscard]] bool covers(uint64_t address) const;
  // The only provider in which a buffer could be live, or null.
  [[nodiscard]] Provider *owner(const gov_buffer &buffer) const;

private:
  const std::vector<Provider *> &providers_;
};
// The providers that draw on one memory: a GPU's, or the host's.
ReclaimSources &on_device(const Device &device, bool pinned);
// Whether any provider has a stream on the device that is capturing.
bool any_capturing(gov_device device);

// Gives a new reference.
Provider &global(gov_device device);
void install_global(Provider &provider);

} // namespace registry
} // namespace gov
