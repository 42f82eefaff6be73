// A pair with few live blocks or streams, and with many. Two providers take turns on one thread.
#include "device.hpp"
#include "repeats.hpp"
#include "replay/allocator.hpp"
#include "rounds.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <unordered_map>
#include <utility>

namespace gov::bench {
namespace {

using cli::ProviderAllocator;

constexpr std::uint64_t KiB = 1024;

struct Timed {
  double seconds = 0;
  std::uint64_t pairs = 0;
};

// Resident and not a file's, so the host device's own memory is left out.
double private_bytes() {
  double size = 0, resident = 0, shared = 0;
  if (!(std::ifstream("/proc/self/statm") >> size >> resident >> shared))
    throw std::runtime_error("/proc/self/statm cannot be read");
  return (resident - shared) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

// The floor under a free among `count` blocks: the nanoseconds of reading a random one of as many
// records, in huge pages, when each read needs the one before.
double ns_per_random_read(std::size_t count) {
  struct Record {
    std::size_t next;
    std::array<char, 96> rest;
  };
  constexpr std::size_t huge_page = 2048 * KiB;
  const std::size_t bytes = (count * sizeof(Record) / huge_page + 1) * huge_page;
  const std::unique_ptr<Record[], decltype(&std::free)> records(
      static_cast<Record *>(std::aligned_alloc(huge_page, bytes)), std::free);
  if (!records)
    throw std::bad_alloc();
  madvise(records.get(), bytes, MADV_HUGEPAGE);
  // Each is put behind a random earlier one, which leaves one cycle through them all.
  std::uint64_t random = 1;
  records[0].next = 0;
  for (std::size_t index = 1; index < count; ++index)
    records[index].next = std::exchange(records[next_random(random) * index >> 32U].next, index);
  std::size_t reads = 0;
  const double seconds = seconds_of([&] {
    for (std::size_t at = records[0].next; at != 0; at = records[at].next)
      ++reads;
  });
  return seconds * 1e9 / static_cast<double>(reads);
}

class Load {
public:
  void synchronize() { allocator_.synchronize(); }

protected:
  Load(const Arguments &arguments, std::size_t streams, std::uint64_t limit_bytes = 0)
      : allocator_(cli::parse_device(arguments.text("device")), limit_bytes, streams),
        smallest_(static_cast<std::uint64_t>(arguments.number("smallest"))),
        sizes_(static_cast<std::uint64_t>(arguments.number("largest")) - smallest_ + 1) {
    for (std::size_t index = 0; index < streams; ++index)
      gov_stream_native(allocator_.stream(index));
  }

  // A multiplication, since a division would be a good part of a pair's time.
  std::size_t below(std::size_t bound) { return next_random(random_) * bound >> 32U; }

  void allocate(gov_buffer &buffer, std::size_t stream) {
    if (!allocator_.allocate(buffer, smallest_ + below(sizes_), stream))
      throw std::runtime_error(ProviderAllocator::last_refusal().message);
  }

  void deallocate(const gov_buffer &buffer, std::size_t stream) {
    allocator_.deallocate(buffer, buffer.bytes, stream);
  }

private:
  ProviderAllocator allocator_;
  std::uint64_t smallest_, sizes_, random_ = 1;
};

// One stream with many live blocks, of which a random one is replaced: any, or one of 64.
class Blocks : public Load {
public:
  Blocks(const Arguments &arguments, std::size_t count)
      : Load(arguments, 1), live_(count),
        among_(arguments.text("variant") == "any" ? count : batch) {
    allocate(live_[0], 0); // with the provider's fixed costs
    before_ = private_bytes();
    for (std::size_t index = 1; index < count; ++index)
      allocate(live_[index], 0);
    filled_ = host_bytes_a_block();
  }

  Figures figures() const {
    return {{"filled_host_bytes", filled_},
            {"scattered_host_bytes", host_bytes_a_block()},
            {"read_ns", ns_per_random_read(live_.size())}};
  }

  // The handles are drawn to the front first, so that the cache misses that are timed are gov's.
  Timed step() {
    for (std::size_t index = 0; index < batch; ++index)
      std::swap(live_[index], live_[index + below(among_ - index)]);
    const auto replace = [&] {
      for (std::size_t index = 0; index < batch; ++index) {
        deallocate(live_[index], 0);
        allocate(live_[index], 0);
      }
    };
    return {seconds_of(replace), batch};
  }

private:
  static constexpr std::size_t batch = 64;

  double host_bytes_a_block() const {
    return (private_bytes() - before_) / static_cast<double>(live_.size());
  }

  std::vector<gov_buffer> live_;
  std::size_t among_;
  double before_ = 0, filled_ = 0;
};

// 1,024 slots, of which a random one is refilled: on the slot's own stream, or with the free on one
// random stream and the allocation on another.
class Streams : public Load {
public:
  Streams(const Arguments &arguments, std::size_t count)
      : Load(arguments, count), count_(count), crossing_(arguments.text("variant") == "crossing") {
    for (std::size_t slot = 0; slot < live_.size(); ++slot)
      allocate(live_[slot], stream_for(slot));
  }

  Timed step() {
    const auto replace = [&] {
      for (std::size_t pair = 0; pair < batch; ++pair) {
        const std::size_t slot = below(live_.size());
        deallocate(live_[slot], stream_for(slot));
        allocate(live_[slot], stream_for(slot));
      }
    };
    return {seconds_of(replace), batch};
  }

private:
  static constexpr std::size_t slots = 1024, batch = 256;

  std::size_t stream_for(std::size_t slot) {
    return crossing_ ? below(count_) : slot * count_ / slots;
  }

  std::array<gov_buffer, slots> live_{};
  std::size_t count_;
  bool crossing_;
};

// Each stream in turn allocates eight blocks and frees them, under a limit that holds two turns'
// worth. So a turn starts with a miss, which only another stream's frees can serve.
class Relay : public Load {
public:
  Relay(const Arguments &arguments, std::size_t count)
      : Load(arguments, count, 4096 * KiB), count_(count) {}

  Timed step() {
    stream_ = (stream_ + 1) % count_;
    std::array<gov_buffer, 8> buffers{};
    const double seconds = seconds_of([&] {
      for (gov_buffer &buffer : buffers)
        allocate(buffer, stream_);
      for (const gov_buffer &buffer : buffers)
        deallocate(buffer, stream_);
    });
    for (const gov_buffer &buffer : buffers) {
      std::size_t &last = last_stream_.try_emplace(buffer.address, stream_).first->second;
      handed_ += std::exchange(last, stream_) != stream_ ? 1 : 0;
      ++all_;
    }
    return {seconds, buffers.size()};
  }

  // The share of blocks whose address another stream had last.
  double handed_share() const { return handed_ / all_; }

private:
  std::size_t count_, stream_ = 0;
  std::unordered_map<gov_address, std::size_t> last_stream_;
  double handed_ = 0, all_ = 0;
};

double ns_per_pair(auto &load, double seconds, std::uint64_t least_pairs = 0) {
  Timed all;
  while (all.seconds < seconds || all.pairs < least_pairs) {
    const Timed step = load.step();
    all = {all.seconds + step.seconds, all.pairs + step.pairs};
  }
  load.synchronize();
  return all.seconds * 1e9 / static_cast<double>(all.pairs);
}

template <class Kind>
Figures compare(const Arguments &arguments) {
  const double seconds = arguments.number("seconds");
  const auto warm_pairs = static_cast<std::uint64_t>(arguments.number("warm_pairs"));
  Kind few(arguments, static_cast<std::size_t>(arguments.number("few")));
  ns_per_pair(few, seconds, warm_pairs);
  Kind many(arguments, static_cast<std::size_t>(arguments.number("many")));
  ns_per_pair(many, seconds, warm_pairs);

  std::vector<double> few_ns, many_ns, ratios;
  for (int round = 0; round < 15; ++round) {
    few_ns.push_back(ns_per_pair(few, seconds));
    many_ns.push_back(ns_per_pair(many, seconds));
    ratios.push_back(many_ns.back() / few_ns.back());
  }
  Figures figures{{"few_ns", cli::median(few_ns)},
                  {"many_ns", cli::median(many_ns)},
                  {"ratio", cli::median(ratios)}};
  if constexpr (requires { many.figures(); })
    figures.merge(many.figures());
  if constexpr (requires { many.handed_share(); })
    figures["handed_share"] = std::min(few.handed_share(), many.handed_share());
  return figures;
}

} // namespace

Figures run_worker(const Arguments &arguments) {
  const std::map<std::string, Figures (*)(const Arguments &)> workloads{
      {"blocks", compare<Blocks>}, {"streams", compare<Streams>}, {"relay", compare<Relay>}};
  return workloads.at(arguments.text("workload"))(arguments);
}

} // namespace gov::bench
