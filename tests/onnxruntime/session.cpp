// Real sessions of ONNX Runtime's CPU provider, on gov's host device.
#include "gov_ort_allocator.hpp"
#include "model.hpp"

#include <onnxruntime_cxx_api.h>

#include <atomic>
#include <memory>
#include <thread>

#include "../command/check.hpp"

namespace {

constexpr std::uint64_t MiB = 1 << 20;

gov_provider *make_provider() {
  gov_provider_options options{};
  options.struct_size = sizeof options;
  options.device = {GOV_DEVICE_HOST, 0};
  gov_provider *provider = nullptr;
  assert_int_equal(gov_provider_create(&options, &provider, nullptr), GOV_OK);
  return provider;
}

struct Runtime {
  static constexpr gov_tag tag = 7;
  std::unique_ptr<gov_provider, void (*)(gov_provider *)> provider{make_provider(),
                                                                   gov_provider_release};
  Ort::MemoryInfo info = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  gov_ort::Allocator allocator{provider.get(), info, tag};
  Ort::Env env{ORT_LOGGING_LEVEL_FATAL};

  Runtime() { Ort::ThrowOnError(Ort::GetApi().RegisterAllocator(env, &allocator)); }

  Ort::Session open(bool on_gov = true) const {
    Ort::SessionOptions options;
    options.AddConfigEntry("session.use_env_allocators", on_gov ? "1" : "0");
    options.SetIntraOpNumThreads(2);
    const std::string bytes = model::serialized();
    return {env, bytes.data(), bytes.size(), options};
  }

  Ort::Value run(Ort::Session &session, std::size_t rows) const {
    std::vector<float> x = model::matrix(rows, model::inputs);
    const std::int64_t shape[] = {static_cast<std::int64_t>(rows), model::inputs};
    const Ort::Value input = Ort::Value::CreateTensor(info, x.data(), x.size(), shape, 2);
    const char *from = "x", *to = "y";
    return std::move(session.Run({}, &from, &input, 1, &to, 1).at(0));
  }

  bool is_right(Ort::Session &session, std::size_t rows) const {
    const Ort::Value y = run(session, rows);
    const auto *values = y.GetTensorData<float>();
    return std::vector(values, values + y.GetTensorTypeAndShapeInfo().GetElementCount()) ==
           model::expected(model::matrix(rows, model::inputs));
  }

  gov_stats stats() const {
    gov_stats stats{};
    stats.struct_size = sizeof stats;
    assert_int_equal(gov_provider_stats(provider.get(), &stats, nullptr), GOV_OK);
    return stats;
  }

  void limit(std::uint64_t bytes) const {
    assert_int_equal(gov_provider_set_limit(provider.get(), bytes, nullptr), GOV_OK);
  }

  void expect_all_returned() const {
    assert_int_equal(gov_provider_wait_idle(provider.get(), GOV_FOREVER, nullptr), GOV_OK);
    assert_int_equal(gov_provider_trim(provider.get(), 0, nullptr, nullptr), GOV_OK);
    assert_int_equal(stats().frees, stats().allocations);
    assert_int_equal(stats().committed_bytes, 0);
  }
};

// The message of the OrtStatus that `work` ends with.
std::string error_of(const auto &work) try {
  work();
  return "no error";
} catch (const Ort::Exception &error) {
  return error.what();
}

void weights_activations_and_outputs_come_from_gov_and_go_back(void **) {
  const Runtime runtime;
  {
    Ort::Session session = runtime.open();
    gov_tag_stats tagged{sizeof tagged, 0, 0, 0};
    assert_int_equal(gov_provider_tag_stats(runtime.provider.get(), Runtime::tag, &tagged, nullptr),
                     GOV_OK);
    assert_true(tagged.live_bytes >= model::weight_bytes);
    for (const std::size_t rows : {1U, 50U, 50U, 0U, 7U})
      assert_true(runtime.is_right(session, rows));

    const Ort::Value y = runtime.run(session, 1000);
    gov_buffer buffer;
    gov_provider *owner = nullptr;
    const auto address = reinterpret_cast<gov_address>(y.GetTensorData<float>());
    assert_int_equal(gov_buffer_find(address, &buffer, &owner, nullptr), GOV_OK);
    assert_ptr_equal(owner, runtime.provider.get());
    assert_true(runtime.stats().peak_live_bytes >=
                model::weight_bytes + 1000 * model::hidden * sizeof(float));
  }
  runtime.expect_all_returned();
}

void a_session_that_does_not_ask_takes_nothing_from_gov(void **) {
  const Runtime runtime;
  Ort::Session session = runtime.open(false);
  assert_true(runtime.is_right(session, 5));
  assert_int_equal(runtime.stats().allocations, 0);
}

void a_refused_run_is_an_error_and_the_session_goes_on(void **) {
  const Runtime runtime;
  runtime.limit(8 * MiB);
  {
    Ort::Session session = runtime.open();
    const std::uint64_t before = runtime.stats().live_bytes;
    assert_contains(error_of([&] { runtime.run(session, 16384); }), "more than the limit");
    assert_int_equal(runtime.stats().live_bytes, before);
    assert_true(runtime.is_right(session, 20));

    // A shape that has run before is served from one planned block, by another path.
    runtime.limit(0);
    runtime.run(session, 16384);
    runtime.limit(8 * MiB);
    assert_contains(error_of([&] { runtime.run(session, 16384); }), "more than the limit");
    assert_true(runtime.is_right(session, 20));
  }
  runtime.expect_all_returned();
}

void a_refusal_of_the_weights_is_an_error(void **) {
  const Runtime runtime;
  runtime.limit(1);
  assert_contains(error_of([&] { runtime.open(); }), "more than the limit");
  runtime.expect_all_returned();
}

void threads_can_run_one_session_at_once(void **) {
  const Runtime runtime;
  {
    Ort::Session session = runtime.open();
    std::atomic<int> right = 0;
    const auto work = [&] {
      for (std::size_t rows = 1; rows <= 20; ++rows)
        right += runtime.is_right(session, rows) ? 1 : 0;
    };
    std::thread other(work);
    work();
    other.join();
    assert_int_equal(right.load(), 40);
  }
  runtime.expect_all_returned();
}

} // namespace

int main() {
  std::printf("ONNX Runtime %s\n", OrtGetApiBase()->GetVersionString());
  const CMUnitTest tests[] = {
      cmocka_unit_test(weights_activations_and_outputs_come_from_gov_and_go_back),
      cmocka_unit_test(a_session_that_does_not_ask_takes_nothing_from_gov),
      cmocka_unit_test(a_refused_run_is_an_error_and_the_session_goes_on),
      cmocka_unit_test(a_refusal_of_the_weights_is_an_error),
      cmocka_unit_test(threads_can_run_one_session_at_once),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
