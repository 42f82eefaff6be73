// The two lists of the registry. Look-ups share the first one's lock, and the second has a mutex.
#include "runtime/registry.hpp"

#include "observe/run_record.hpp"
#include "runtime/provider.hpp"

#include <shared_mutex>

namespace gov::registry {
namespace {

struct All {
  Ranked<std::shared_mutex> mutex{Rank::providers};
  std::vector<Provider *> providers;
  std::map<const Device *, ReclaimSources> by_memory; // null is the host's
};

struct Globals {
  Mutex mutex{Rank::global_providers}; // held while one is created
  std::vector<Provider *> providers;

  [[nodiscard]] Provider *of(gov_device device) const {
    for (Provider *provider : providers)
      if (same_device(provider->device.id(), device))
        return provider;
    return nullptr;
  }
};

void configure_from_environment(Provider &provider) {
  try {
    if (const char *settings = secure_getenv("GOV_CONFIG"))
      provider.settings.apply(settings, run_record::is_kept());
  } catch (const Error &error) {
    throw make_error(error.status, error.native_code, "GOV_CONFIG: %s", error.message);
  }
}

} // namespace

void add(Provider &provider) {
  auto &all = immortal<All>();
  const std::unique_lock lock(all.mutex);
  all.providers.push_back(&provider);
}

void remove(Provider &provider) {
  auto &all = immortal<All>();
  const std::unique_lock lock(all.mutex);
  std::erase(all.providers, &provider);
}

Reader::Reader() : providers_(immortal<All>().providers) { immortal<All>().mutex.lock_shared(); }

Reader::~Reader() { immortal<All>().mutex.unlock_shared(); }

std::optional<Found> Reader::find(uint64_t address) const {
  // Newest first: an injected allocator may serve from an older provider's buffer.
  for (auto at = providers_.rbegin(); at != providers_.rend(); ++at)
    if (const std::optional<gov_buffer> buffer = (*at)->inspector.find(address))
      return Found{*at, *buffer};
  return std::nullopt;
}

bool Reader::covers(uint64_t address) const {
  return std::ranges::any_of(providers_,
                             [&](Provider *each) { return each->inspector.covers(address); });
}

Provider *Reader::owner(const gov_buffer &buffer) const {
  const auto found =
      std::ranges::find_if(providers_, [&](Provider *each) { return each->buffers.owns(buffer); });
  return found == providers_.end() ? nullptr : *found;
}

ReclaimSources &sharing_memory(const Device &device, bool pinned) {
  auto &all = immortal<All>();
  const std::unique_lock lock(all.mutex);
  return all.by_memory[pinned || device.id().kind == GOV_DEVICE_HOST ? nullptr : &device];
}

Provider &global(gov_device device) {
  Ref<Provider> made; // if its settings are refused, it ends after the mutex is let go
  auto &globals = immortal<Globals>();
  const std::scoped_lock lock(globals.mutex);
  Provider *provider = globals.of(device);
  if (!provider) {
    globals.providers.reserve(globals.providers.size() + 1);
    made.reset(&Provider::create({.device = device, .name = "global"}));
    configure_from_environment(*made);
    provider = globals.providers.emplace_back(made.release());
  }
  provider->retain();
  return *provider;
}

void install_global(Provider &provider) {
  if (provider.is_pinned)
    fail(GOV_ERROR_INVALID_ARGUMENT, "a pinned provider cannot stand for its device");
  auto &globals = immortal<Globals>();
  const std::scoped_lock lock(globals.mutex);
  const gov_device device = provider.device.id();
  if (const Provider *present = globals.of(device)) {
    if (present == &provider)
      return;
    fail(GOV_ERROR_ALREADY_SERVING,
         "%s has a process-wide provider already; install yours before anything asks for one",
         DeviceName(device).text);
  }
  globals.providers.push_back(&provider);
  provider.retain();
}

} // namespace gov::registry
