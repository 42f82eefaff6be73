// This file builds, runs and evicts an executor's plans. A thread changes them only after it has
// moved the executor's state away from idle.
#include "plan/executor.hpp"

#include "device/callback.hpp"
#include "policy/layout.hpp"

#include <cstring>

namespace gov {

Executor::Staging::~Staging() {
  if (buffer.id != 0)
    discard(*provider, buffer, nullptr);
}

template <class Callback>
void Executor::call_model(const char *name, Callback callback) {
  if (const gov_error error = call_host(provider_.device, this, "the model's", name, callback);
      error.status != GOV_OK)
    throw Error{error};
}

void Executor::describe_plans(uint64_t tensor_count) {
  for (uint32_t bucket = 0; bucket < buckets_.count(); ++bucket) {
    try {
      std::vector<gov_plan_tensor> tensors(tensor_count);
      call_model("describe", [&](gov_error *error) {
        return model_.table.describe(model_.self, buckets_.shape(bucket), tensors.data(),
                                     tensor_count, error);
      });
      plans_.emplace_back(provider_.device, std::move(tensors), buckets_.rank());
    } catch (const Error &error) {
      throw make_error(error.status, error.native_code, "bucket %u: %s", bucket, error.message);
    }
  }
}

Executor::Executor(Provider &provider, const gov_executor_options &options, const Model &model)
    : provider_(provider), model_(model),
      buckets_({options.buckets, size_t{options.bucket_count} * options.rank}, options.rank),
      layout_effort_(options.layout_effort != 0 ? options.layout_effort
                                                : policy::default_layout_effort),
      stream_(&Stream::create(provider, 0)) {
  provider.life.require_open();
  describe_plans(options.tensor_count);
  const auto most = [&](uint64_t (Plan::*figure)() const) {
    return (*std::ranges::max_element(plans_, {}, figure).*figure)();
  };
  // Loading the kernel waits for the device, which a build could not do during its capture.
  provider.device.load_gather();
  staging_.provider = share(static_cast<Provider *>(options.pinned));
  if (!staging_.provider)
    staging_.provider.reset(
        &Provider::create({.device = provider.device.id(), .pinned = true, .name = "staging"}));
  staging_.buffer = staging_.provider->allocate({.bytes = most(&Plan::staging_bytes),
                                                 .align = placement_step,
                                                 .tag = options.tag,
                                                 .purpose = "plan"});
  std::memset(as_pointer(staging_.buffer.address), 0, staging_.buffer.bytes);
  for (Plan &plan : plans_)
    plan.place_staging(staging_.buffer.address);
  workspace_ = std::make_unique<Workspace>(provider, most(&Plan::bound_bytes),
                                           most(&Plan::largest_align), options.tag);
  if ((options.flags & GOV_EXECUTOR_NO_EVICTION) == 0) {
    const auto reclaim = [](void *self, uint64_t wanted) {
      return static_cast<Executor *>(self)->give_back(wanted);
    };
    reclaimer_ = std::make_unique<Reclaimer>(provider.budget, "plans", options.eviction_priority,
                                             reclaim, this);
  }
}

Executor &Executor::create(Provider &provider, const gov_executor_options &options,
                           const Model &model) {
  auto *executor = new Executor(provider, options, model);
  provider.retain();
  return *executor;
}

// Destroying graphs and memory calls the driver, so in a host function it is left to the worker.
void Executor::last_release() { provider_.finish(*this, !process::in_host_function()); }

bool Executor::try_finish() {
  const Model model = model_;
  Device &device = provider_.device;
  if (!best_effort("ending a failed build's capture", [&] { settle_stream(); }) &&
      !device.is_lost())
    return false;
  delete this;
  call_destroy(device, &model, model.table.destroy, model.self);
  return true;
}

Plan &Executor::plan_of(uint32_t bucket) {
  if (bucket >= buckets_.count())
    fail(GOV_ERROR_INVALID_ARGUMENT, "there is no bucket %u; the executor has %u", bucket,
         buckets_.count());
  return plans_[bucket];
}

void Executor::take(State purpose) {
  // Another thread's eviction is brief, and no fault of the caller's.
  Deadline patience(GOV_FOREVER);
  for (State seen = State::idle; !state_.compare_exchange_strong(seen, purpose);
       seen = State::idle) {
    if (seen != State::evicting)
      fail(GOV_ERROR_BUSY,
           "the executor is in a run or a build; end that first, or use a second executor");
    patience.pause();
  }
}

Plan &Executor::largest_plan() { return *std::ranges::max_element(plans_, {}, &Plan::warm_bytes); }

void Executor::settle_stream() {
  if (may_be_capturing_)
    Plan::end_stale_capture(*stream_);
  may_be_capturing_ = false;
}

void Executor::build(uint32_t bucket) {
  Plan &plan = plan_of(bucket);
  provider_.life.require_awake();
  settle_stream();
  if (plan.is_warm())
    return;
  workspace_->grow_to(plan.lay_out(layout_effort_));
  AtScopeEnd undo([&] { workspace_->shrink_to(largest_plan().warm_bytes()); });
  may_be_capturing_ = true;
  plan.capture(*stream_, workspace_->address(), [&](std::span<const gov_address> addresses) {
    const gov_plan_capture capture{sizeof capture, bucket,           buckets_.shape(bucket),
                                   stream_.get(),  addresses.data(), addresses.back()};
    call_model("enqueue", [&](gov_error *error) {
      return model_.table.enqueue(model_.self, &capture, error);
    });
  });
  may_be_capturing_ = false;
  undo.dismiss();
}

void Executor::prepare(uint32_t bucket) {
  take(State::building);
  const AtScopeEnd give_up([&] { state_ = State::idle; });
  build(bucket);
}

void Executor::evict(uint32_t bucket) {
  Plan &plan = plan_of(bucket);
  take(State::evicting);
  plan.evict();
  workspace_->shrink_to(largest_plan().warm_bytes());
  state_ = State::idle;
}

// This is the executor's reclaimer. The workspace is as large as the largest warm plan, so plans
// are evicted from the largest down. It gives nothing while the executor is busy, or while a sleep
// or a wake is working on the pages.
uint64_t Executor::give_back(uint64_t wanted) noexcept {
  if (State seen = State::idle;
      provider_.life.is_asleep() || !state_.compare_exchange_strong(seen, State::evicting))
    return 0;
  const uint64_t before = workspace_->committed_bytes();
  uint64_t given = 0;
  while (before != 0 && given < wanted && largest_plan().is_warm()) {
    largest_plan().evict();
    workspace_->shrink_to(largest_plan().warm_bytes());
    given = excess(before, workspace_->committed_bytes());
  }
  state_ = State::idle;
  return given;
}

gov_plan_info Executor::describe(uint32_t bucket) {
  const Plan &plan = plan_of(bucket);
  const uint64_t bytes = plan.warm_bytes();
  return {0,
          bytes != 0,
          buckets_.shape(bucket),
          bytes,
          bytes != 0 ? plan.staging_bytes() : 0,
          plan.builds(),
          plan.runs()};
}

gov_run Executor::begin(const int64_t *sizes) {
  const uint32_t bucket = buckets_.choose(sizes);
  take(State::building);
  AtScopeEnd give_up([&] { state_ = State::idle; });
  build(bucket);
  give_up.dismiss();
  std::memcpy(as_pointer(staging_.buffer.address), sizes, buckets_.rank() * sizeof *sizes);
  running_ = &plans_[bucket];
  const gov_run run{0, bucket, buckets_.shape(bucket), running_->host(), running_->tensors()};
  state_ = State::running;
  return run;
}

void Executor::launch() {
  if (state_ != State::running)
    fail(GOV_ERROR_INVALID_ARGUMENT, "no run has begun; call gov_executor_begin first");
  provider_.life.require_awake();
  running_->run(*stream_);
}

void Executor::end() noexcept {
  State seen = State::running;
  state_.compare_exchange_strong(seen, State::idle);
}

} // namespace gov
