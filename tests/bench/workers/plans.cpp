// The example encoder three ways on one stream: a warm plan, a bare graph of the same work on the
// same memory, and separate allocations and launches. Each time covers queueing and waiting.
#include "driver.hpp"
#include "reference.h"
#include "replay/allocator.hpp"
#include "rounds.hpp"

#include <array>
#include <cstring>
#include <stdexcept>

namespace gov::bench {
namespace {

using cli::call;

// For each tensor, and then for the sizes.
constexpr std::size_t sizes_index = encoder_tensor_count;
using Slots = std::array<std::uint64_t, sizes_index + 1>;
constexpr std::array<std::size_t, 3> inputs{encoder_tokens, encoder_lengths, sizes_index};

class Bench : DriverStreams {
public:
  Bench(gov_device device, std::int64_t rows, std::int64_t length)
      : DriverStreams(device, 0), gov_(device, 0, 0, 0), shape_{rows, length} {
    if (rows < 1 || rows > encoder_most_rows || length < 1 || length > encoder_most_length)
      throw std::invalid_argument("the encoder has no such shape");
    std::uint32_t seed = 1;
    random_weights(&seed, &weights_);
    call(encoder_create, gov_.provider(), &weights_, false, &encoder_);
    make_executor(device);
    write_inputs();
    capture_bare_graph();
    // As the `async` contender does: otherwise each wait would give the pool's memory back.
    CUmemoryPool pool = nullptr;
    cuuint64_t never = UINT64_MAX;
    check(GOV_BENCH_DRIVER(cuDeviceGetDefaultMemPool, 11020)(&pool, ordinal()));
    check(GOV_BENCH_DRIVER(cuMemPoolSetAttribute, 11020)(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                                         &never));
  }

  Figures measure(int rounds) {
    const Ways graphs{{"gov", [&] { run_plan(); }}, {"bare", [&] { run_bare(); }}};
    Ways all = graphs;
    all["separate"] = [&] { run_separately(); };
    for (const auto &[name, way] : all)
      verify(name, way);
    // The two graphs take turns by themselves, so that neither always follows the third way.
    Figures figures = median_microseconds(graphs, rounds);
    figures["separate"] = median_microseconds(all, rounds).at("separate");
    return figures;
  }

private:
  static gov_status describe(void *self, const std::int64_t *shape, gov_plan_tensor *tensors,
                             std::uint64_t count, gov_error *error) {
    return encoder_vtable.describe(static_cast<Bench *>(self)->encoder_, shape, tensors, count,
                                   error);
  }

  static gov_status enqueue(void *self, const gov_plan_capture *capture, gov_error *error) {
    auto &bench = *static_cast<Bench *>(self);
    std::copy_n(capture->tensors, sizes_index, bench.on_device_.begin());
    bench.on_device_[sizes_index] = capture->sizes;
    return encoder_vtable.enqueue(bench.encoder_, capture, error);
  }

  void make_executor(gov_device device) {
    auto pinned = cli::sized<gov_provider_options>();
    pinned.device = device;
    pinned.flags = GOV_PROVIDER_PINNED;
    call(gov_provider_create, &pinned, &pinned_);
    auto options = cli::sized<gov_executor_options>();
    options.buckets = shape_.data();
    options.bucket_count = 1;
    options.rank = 2;
    options.tensor_count = encoder_tensor_count;
    options.pinned = pinned_;
    const gov_model_vtable vtable{sizeof vtable, 0, describe, enqueue, nullptr};
    call(gov_executor_create, gov_.provider(), &options, &vtable, this, &executor_);
    stream_ = reinterpret_cast<CUstream>(gov_stream_native(gov_executor_stream(executor_)));
  }

  // Once, since with one bucket and no pressure nothing moves or overwrites them.
  void write_inputs() {
    auto run = cli::sized<gov_run>();
    call(gov_executor_begin, executor_, shape_.data(), &run);
    for (std::size_t index = 0; index < sizes_index; ++index) {
      on_host_[index] = run.host[index];
      bytes_[index] = run.tensors[index].bytes;
    }
    batch_.rows = static_cast<std::uint32_t>(shape_[0]);
    auto *tokens = static_cast<std::uint32_t *>(host(encoder_tokens));
    for (std::uint32_t row = 0; row < batch_.rows; ++row) {
      batch_.lengths[row] = static_cast<std::uint32_t>(shape_[1]);
      for (std::uint32_t at = 0; at < batch_.lengths[row]; ++at)
        *tokens++ = batch_.tokens[row][at] = (31 * row + 7 * at) % encoder_vocabulary;
    }
    std::memcpy(host(encoder_lengths), batch_.lengths, bytes_[encoder_lengths]);
    gov_executor_end(executor_);
    gov_buffer sizes;
    call(gov_provider_allocate_from_host, pinned_, shape_.data(), 1, sizeof shape_, 256, nullptr, 0,
         &sizes);
    on_host_[sizes_index] = sizes.address;
    bytes_[sizes_index] = sizes.bytes;
  }

  void *host(std::size_t index) const { return reinterpret_cast<void *>(on_host_[index]); }

  void queue_kernels(const Slots &at) {
    const gov_plan_capture work{
        sizeof work, 0, shape_.data(), gov_executor_stream(executor_), at.data(), at.back()};
    call(encoder_vtable.enqueue, encoder_, &work);
  }

  // A batch, as in a plan, so that both graphs copy by the same means.
  void queue_batch(std::uint32_t direction, const std::vector<gov_range_copy> &copies) {
    const gov_batch batch{sizeof batch, 0, direction, 0, copies.data(), copies.size(), nullptr, 0};
    call(gov_stream_transfer_async, gov_executor_stream(executor_), &batch, nullptr);
  }

  void capture_bare_graph() {
    std::vector<gov_range_copy> uploads;
    uploads.reserve(inputs.size());
    for (const std::size_t index : inputs)
      uploads.push_back({on_device_[index], on_host_[index], bytes_[index]});
    const auto begin =
        reinterpret_cast<PFN_cuStreamBeginCapture_v10010>(driver_symbol("cuStreamBeginCapture_v2"));
    call(gov_stream_synchronize, gov_executor_stream(executor_));
    check(begin(stream_, CU_STREAM_CAPTURE_MODE_RELAXED));
    queue_batch(GOV_DIRECTION_UPLOAD, uploads);
    queue_kernels(on_device_);
    queue_batch(GOV_DIRECTION_DOWNLOAD,
                {{on_host_[encoder_pooled], on_device_[encoder_pooled], bytes_[encoder_pooled]}});
    CUgraph graph = nullptr;
    check(GOV_BENCH_DRIVER(cuStreamEndCapture, 10000)(stream_, &graph));
    check(GOV_BENCH_DRIVER(cuGraphInstantiateWithFlags, 11040)(&bare_, graph, 0));
    check(GOV_BENCH_DRIVER(cuGraphDestroy, 10000)(graph));
  }

  void run_plan() {
    auto run = cli::sized<gov_run>();
    call(gov_executor_begin, executor_, shape_.data(), &run);
    call(gov_executor_launch, executor_);
    gov_executor_end(executor_);
  }

  void run_bare() {
    check(launch_(bare_, stream_));
    check(wait_(stream_));
  }

  void run_separately() {
    Slots at{};
    for (std::size_t index = 0; index < at.size(); ++index) {
      CUdeviceptr address = 0;
      check(allocate_(&address, bytes_[index], stream_));
      at[index] = address;
    }
    for (const std::size_t index : inputs)
      check(up_(at[index], host(index), bytes_[index], stream_));
    queue_kernels(at);
    check(down_(host(encoder_pooled), at[encoder_pooled], bytes_[encoder_pooled], stream_));
    for (const std::uint64_t address : at)
      check(free_(address, stream_));
    check(wait_(stream_));
  }

  void verify(const std::string &name, const std::function<void()> &way) {
    std::memset(host(encoder_pooled), 0, bytes_[encoder_pooled]);
    way();
    encoder_output output{};
    std::memcpy(output.pooled, host(encoder_pooled), bytes_[encoder_pooled]);
    if (reference_distance(&weights_, &batch_, &output) > reference_tolerance(false))
      throw std::runtime_error("the way `" + name + "` does not match the reference");
  }

  cli::ProviderAllocator gov_;
  std::array<std::int64_t, 2> shape_;
  encoder_weights weights_{};
  encoder_batch batch_{};
  // These last until the process ends.
  gov_provider *pinned_ = nullptr;
  encoder *encoder_ = nullptr;
  gov_executor *executor_ = nullptr;
  CUstream stream_ = nullptr;
  CUgraphExec bare_ = nullptr;
  Slots on_device_{}, on_host_{}, bytes_{};

  PFN_cuGraphLaunch_v10000 launch_ = GOV_BENCH_DRIVER(cuGraphLaunch, 10000);
  PFN_cuStreamSynchronize_v2000 wait_ = GOV_BENCH_DRIVER(cuStreamSynchronize, 2000);
  PFN_cuMemAllocAsync_v11020 allocate_ = GOV_BENCH_DRIVER(cuMemAllocAsync, 11020);
  PFN_cuMemFreeAsync_v11020 free_ = GOV_BENCH_DRIVER(cuMemFreeAsync, 11020);
  PFN_cuMemcpyHtoDAsync_v3020 up_ =
      reinterpret_cast<PFN_cuMemcpyHtoDAsync_v3020>(driver_symbol("cuMemcpyHtoDAsync_v2"));
  PFN_cuMemcpyDtoHAsync_v3020 down_ =
      reinterpret_cast<PFN_cuMemcpyDtoHAsync_v3020>(driver_symbol("cuMemcpyDtoHAsync_v2"));
};

} // namespace

Figures run_worker(const Arguments &arguments) {
  Bench bench(cli::parse_device(arguments.text("device")),
              static_cast<std::int64_t>(arguments.number("rows")),
              static_cast<std::int64_t>(arguments.number("length")));
  return bench.measure(static_cast<int>(arguments.number("rounds")));
}

} // namespace gov::bench
