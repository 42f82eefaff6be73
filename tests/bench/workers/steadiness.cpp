// A hard case and its baseline, in turns in one process. Both figures are microseconds.
#include "device.hpp"
#include "replay/allocator.hpp"
#include "rounds.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

namespace gov::bench {
namespace {

using cli::ProviderAllocator;

constexpr std::uint64_t MiB = 1 << 20;

gov_device device_of(const Arguments &arguments) {
  return cli::parse_device(arguments.text("device"));
}

std::size_t count_of(const Arguments &arguments, const char *key) {
  return static_cast<std::size_t>(arguments.number(key));
}

gov_buffer allocate(ProviderAllocator &allocator, std::uint64_t bytes) {
  gov_buffer buffer;
  if (!allocator.allocate(buffer, bytes, 0))
    throw std::runtime_error(ProviderAllocator::last_refusal().message);
  return buffer;
}

double percentile(std::vector<double> values, std::size_t percent) {
  std::ranges::sort(values);
  return values.at(values.size() * percent / 100);
}

// Threads that start later inherit the core.
void stay_on_this_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(std::max(sched_getcpu(), 0), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0)
    throw std::runtime_error("the thread cannot be kept on one core");
}

// Times a pair once a millisecond, while another thread makes pairs without a pause.
void time_beside_busy_thread(const Arguments &arguments, const std::function<void()> &pair,
                             std::vector<double> &times) {
  std::atomic<bool> stops = false;
  auto busy = std::async(std::launch::async, [&] {
    if (arguments.text("variant") == "nice" && setpriority(PRIO_PROCESS, gettid(), 19) != 0)
      throw std::runtime_error("the thread's priority cannot be lowered");
    while (!stops)
      pair();
  });
  try {
    for (std::size_t left = count_of(arguments, "pairs"); left != 0; --left) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      times.push_back(seconds_of(pair) * 1e6);
    }
  } catch (...) {
    stops = true;
    throw;
  }
  stops = true;
  busy.get();
}

Figures shared_core(const Arguments &arguments) {
  ProviderAllocator allocator(device_of(arguments), 0, 1);
  stay_on_this_core();
  std::mutex mutex;
  const auto pair = [&] { allocator.deallocate(allocate(allocator, 512), 512, 0); };
  const auto pair_under_mutex = [&] {
    const std::scoped_lock lock(mutex);
    pair();
  };
  pair();
  std::vector<double> bare, guarded;
  for (int round = 0; round < 10; ++round) {
    time_beside_busy_thread(arguments, pair, bare);
    time_beside_busy_thread(arguments, pair_under_mutex, guarded);
  }
  return {{"hard", percentile(bare, 90)},     {"baseline", percentile(guarded, 90)},
          {"hard_p50", percentile(bare, 50)}, {"baseline_p50", percentile(guarded, 50)},
          {"hard_p99", percentile(bare, 99)}, {"baseline_p99", percentile(guarded, 99)}};
}

// A provider with live buffers. Their tags alternate, so that a report cannot merge them into runs.
class Crowded {
public:
  Crowded(gov_device device, std::size_t buffers) : allocator_(device, limit, 1) {
    gov_buffer buffer;
    for (std::size_t index = 0; index < buffers; ++index)
      cli::call(gov_provider_allocate, allocator_.provider(), 4096, 256, allocator_.stream(0),
                static_cast<gov_tag>(1 + index % 2), &buffer);
  }

  // The request is below the limit, so that it is refused only after a search for room.
  // It leaves a MiB, so more than 256 buffers must be live.
  void be_refused() {
    if (gov_buffer buffer; allocator_.allocate(buffer, limit - MiB, 0))
      throw std::runtime_error("a request that cannot fit was served");
  }

private:
  static constexpr std::uint64_t limit = 256 * MiB;

  ProviderAllocator allocator_;
};

Figures refusal(const Arguments &arguments) {
  Crowded few(device_of(arguments), count_of(arguments, "few"));
  Crowded many(device_of(arguments), count_of(arguments, "many"));
  return median_microseconds(
      {{"hard", [&] { many.be_refused(); }}, {"baseline", [&] { few.be_refused(); }}}, 1001);
}

// As a framework does that imports its stream for each call. The buffer stays live.
void allocate_on_brief_stream(const ProviderAllocator &allocator) {
  gov_stream *stream = nullptr;
  cli::call(gov_stream_import, allocator.provider(), gov_stream_native(allocator.stream(0)), 0,
            nullptr, nullptr, &stream);
  const std::unique_ptr<gov_stream, decltype(&gov_stream_release)> owner(stream,
                                                                         gov_stream_release);
  gov_buffer buffer;
  cli::call(gov_provider_allocate, allocator.provider(), 256, 256, stream, 0, &buffer);
}

Figures brief_streams(const Arguments &arguments) {
  constexpr std::size_t window = 100;
  const std::size_t few = count_of(arguments, "few"), many = count_of(arguments, "many");
  std::vector<double> early, late;
  for (int round = 0; round < 5; ++round) {
    ProviderAllocator allocator(device_of(arguments), 0, 1, 0);
    for (std::size_t number = 1; number <= many; ++number) {
      const double time = seconds_of([&] { allocate_on_brief_stream(allocator); }) * 1e6;
      if (number + window > many)
        late.push_back(time);
      else if (number + window > few && number <= few)
        early.push_back(time);
      if (arguments.text("variant") == "waited")
        allocator.synchronize();
    }
  }
  return {{"hard", percentile(late, 50)}, {"baseline", percentile(early, 50)}};
}

} // namespace

Figures run_worker(const Arguments &arguments) {
  const std::map<std::string, Figures (*)(const Arguments &)> workloads{
      {"shared_core", shared_core}, {"refusal", refusal}, {"brief_streams", brief_streams}};
  return workloads.at(arguments.text("workload"))(arguments);
}

} // namespace gov::bench
