#include "replay/allocator.hpp"

namespace gov::cli {
namespace {

thread_local gov_error refusal;

} // namespace

ProviderAllocator::ProviderAllocator(gov_device device, std::uint64_t limit_bytes,
                                     std::size_t streams, std::uint32_t stream_flags) {
  auto options = sized<gov_provider_options>();
  options.device = device;
  options.limit_bytes = limit_bytes;
  gov_provider *created = nullptr;
  call(gov_provider_create, &options, &created);
  provider_.reset(created);

  streams_.resize(streams);
  for (auto &owner : streams_) {
    gov_stream *stream = nullptr;
    call(gov_stream_create, created, stream_flags, &stream);
    owner.reset(stream);
  }
}

// A release alone may leave the pages to a worker, while the next provider already needs them.
void ProviderAllocator::Release::operator()(gov_provider *provider) const {
  gov_provider_close(provider, GOV_CLOSE_ABANDON, GOV_DEFAULT_TIMEOUT_NS, nullptr);
  gov_provider_release(provider);
}

void ProviderAllocator::synchronize() {
  for (const auto &stream : streams_)
    call(gov_stream_synchronize, stream.get());
}

gov_stats ProviderAllocator::stats() const {
  auto stats = sized<gov_stats>();
  call(gov_provider_stats, provider(), &stats);
  return stats;
}

const gov_error &ProviderAllocator::last_refusal() { return refusal; }

bool ProviderAllocator::refuse(const gov_error &error) {
  switch (error.status) {
  case GOV_ERROR_OVER_BUDGET:
  case GOV_ERROR_OUT_OF_MEMORY:
  case GOV_ERROR_OUT_OF_ADDRESS_SPACE:
  case GOV_ERROR_INVALID_ARGUMENT: // the size is the only argument that comes from outside
    refusal = error;
    return false;
  default:
    throw_error(error);
  }
}

} // namespace gov::cli
