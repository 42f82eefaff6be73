// Copies: gov's batches beside the driver's own calls. Each time covers queueing and waiting.
#include "driver.hpp"
#include "replay/allocator.hpp"
#include "rounds.hpp"

#include <atomic>
#include <cstring>
#include <thread>

namespace gov::bench {
namespace {

using cli::call;
using Copies = std::vector<gov_range_copy>;

class Bench : DriverStreams {
public:
  explicit Bench(gov_device device) : DriverStreams(device, 0), gov_(device, 0, 1, 0) {
    auto options = cli::sized<gov_provider_options>();
    options.device = device;
    options.flags = GOV_PROVIDER_PINNED;
    call(gov_provider_create, &options, &pinned_);
  }

  // Entries are a whole entry apart, so that none can be merged.
  Figures batches(std::uint32_t direction, std::size_t count, std::uint64_t bytes, int rounds) {
    const std::uint64_t span = (2 * count - 1) * bytes;
    const auto spread = [&](gov_address device, gov_address host) {
      Copies copies;
      for (std::uint64_t at = 0; at < span; at += 2 * bytes)
        copies.push_back(copy(direction, device + at, host + at, bytes));
      return copies;
    };
    const Copies theirs = spread(driver_memory(span), driver_pinned(span));
    const Copies ours = spread(allocate(gov_.provider(), span), allocate(pinned_, span));
    Copies apart;
    for (std::size_t index = 0; index < count; ++index)
      apart.push_back(
          copy(direction, allocate(gov_.provider(), bytes), allocate(pinned_, bytes), bytes));
    Ways ways{{"gov", [&] { transfer(direction, ours); }},
              {"gov_apart", [&] { transfer(direction, apart); }},
              {"gov_foreign", [&] { transfer(direction, theirs); }},
              {"loop", [&] { loop(direction, theirs); }}};
    add_batch_call(ways, theirs);
    return median_microseconds(ways, rounds);
  }

  Figures pageable(std::uint32_t direction, std::uint64_t bytes, int rounds) {
    std::vector<char> memory(bytes, 1);
    const Copies copies{copy(direction, allocate(gov_.provider(), bytes),
                             reinterpret_cast<gov_address>(memory.data()), bytes)};
    return median_microseconds({{"gov", [&] { transfer(direction, copies, GOV_BATCH_PAGEABLE); }},
                                {"loop", [&] { loop(direction, copies); }}},
                               rounds);
  }

  // How long pinning takes, and the longest that it holds up a small copy on another thread.
  Figures growth(std::uint64_t bytes) {
    const Copies small{copy(GOV_DIRECTION_UPLOAD, driver_memory(64), driver_pinned(64), 64)};
    const Ways ways{{"gov", [&] { allocate(pinned_, bytes); }},
                    {"driver", [&] { driver_pinned(bytes); }}};
    Figures figures;
    for (const auto &[name, pin] : ways) {
      std::atomic<int> copied = 0;
      double longest = 0;
      std::jthread copier([&](const std::stop_token &stop) {
        enter_thread();
        while (!stop.stop_requested())
          if (const double took = seconds_of([&] { loop(GOV_DIRECTION_UPLOAD, small); });
              ++copied > 100)
            longest = std::max(longest, took);
      });
      while (copied <= 100)
        std::this_thread::yield();
      figures[name] = seconds_of(pin) * 1e6;
      copier = {};
      figures[name + "_stall"] = longest * 1e6;
    }
    return figures;
  }

private:
  static gov_range_copy copy(std::uint32_t direction, gov_address device, gov_address host,
                             std::uint64_t bytes) {
    return direction == GOV_DIRECTION_UPLOAD ? gov_range_copy{device, host, bytes}
                                             : gov_range_copy{host, device, bytes};
  }

  static gov_address allocate(gov_provider *provider, std::uint64_t bytes) {
    gov_buffer buffer;
    call(gov_provider_allocate, provider, bytes, 256, nullptr, 0, &buffer);
    return buffer.address;
  }

  void transfer(std::uint32_t direction, const Copies &copies, std::uint32_t flags = 0) {
    const gov_batch batch{sizeof batch,  flags,         direction, 0,
                          copies.data(), copies.size(), nullptr,   0};
    call(gov_stream_transfer, gov_.stream(0), &batch);
  }

  void loop(std::uint32_t direction, const Copies &copies) const {
    for (const gov_range_copy &each : copies)
      check(direction == GOV_DIRECTION_UPLOAD
                ? up_(each.to, reinterpret_cast<void *>(each.from), each.bytes, stream_)
                : down_(reinterpret_cast<void *>(each.to), each.from, each.bytes, stream_));
    check(wait_(stream_));
  }

  void add_batch_call([[maybe_unused]] Ways &ways, [[maybe_unused]] const Copies &copies) const {
#if CUDA_VERSION >= 13000
    std::vector<CUdeviceptr> to, from;
    std::vector<std::size_t> sizes;
    for (const gov_range_copy &each : copies) {
      to.push_back(each.to);
      from.push_back(each.from);
      sizes.push_back(each.bytes);
    }
    const auto batch = GOV_BENCH_DRIVER_V2(cuMemcpyBatchAsync, 13000);
    ways["batch"] = [=, this]() mutable {
      CUmemcpyAttributes attributes{};
      attributes.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
      std::size_t first = 0;
      check(
          batch(to.data(), from.data(), sizes.data(), to.size(), &attributes, &first, 1, stream_));
      check(wait_(stream_));
    };
#endif
  }

  cli::ProviderAllocator gov_;
  gov_provider *pinned_ = nullptr;
  // The baselines share it, since changing streams costs the next copy some time.
  CUstream stream_ = reinterpret_cast<CUstream>(gov_stream_native(gov_.stream(0)));
  PFN_cuMemcpyHtoDAsync_v3020 up_ = GOV_BENCH_DRIVER_V2(cuMemcpyHtoDAsync, 3020);
  PFN_cuMemcpyDtoHAsync_v3020 down_ = GOV_BENCH_DRIVER_V2(cuMemcpyDtoHAsync, 3020);
  PFN_cuStreamSynchronize_v2000 wait_ = GOV_BENCH_DRIVER(cuStreamSynchronize, 2000);
};

} // namespace

Figures run_worker(const Arguments &arguments) {
  Bench bench(cli::parse_device(arguments.text("device")));
  const std::string &workload = arguments.text("workload");
  const auto bytes = static_cast<std::uint64_t>(arguments.number("bytes"));
  if (workload == "growth")
    return bench.growth(bytes);
  const std::uint32_t direction =
      arguments.text("direction") == "up" ? GOV_DIRECTION_UPLOAD : GOV_DIRECTION_DOWNLOAD;
  const auto rounds = static_cast<int>(arguments.number("rounds"));
  if (workload == "pageable")
    return bench.pageable(direction, bytes, rounds);
  return bench.batches(direction, static_cast<std::size_t>(arguments.number("count")), bytes,
                       rounds);
}

} // namespace gov::bench
