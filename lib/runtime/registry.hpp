// The registry knows every provider of the process, so that a buffer can be found by its address
// alone. It also has the process-wide provider of each device. Thread-safe.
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
ReclaimSources &sharing_memory(const Device &device, bool pinned);

// Gives a new reference.
Provider &global(gov_device device);
void install_global(Provider &provider);

} // namespace registry
} // namespace gov
