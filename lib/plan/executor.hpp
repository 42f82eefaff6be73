// An executor runs a model as captured graphs, with one plan for each bucket. The plans share one
// workspace, and are evicted when a claim needs its memory.
//
// Any thread may call it, but only one at a time has it for a run, a build or an eviction. An
// atomic state decides which. There is no mutex, because a run lasts across several calls.
#pragma once

#include "budget/reclaimer.hpp"
#include "plan/buckets.hpp"
#include "plan/plan.hpp"
#include "plan/workspace.hpp"

#include <deque>

struct gov_executor {};

namespace gov {

class Executor final : public gov_executor, public Counted<Executor>, DeferredTask {
public:
  struct Model {
    gov_model_vtable table{};
    void *self = nullptr;
  };

  // The caller has checked the options.
  static Executor &create(Provider &provider, const gov_executor_options &options,
                          const Model &model);
  void last_release();

  [[nodiscard]] const Buckets &buckets() const { return buckets_; }
  [[nodiscard]] Stream &stream() const { return *stream_; }

  void prepare(uint32_t bucket);
  void evict(uint32_t bucket);
  gov_plan_info describe(uint32_t bucket);

  gov_run begin(const int64_t *sizes);
  void launch();
  void end() noexcept;

private:
  enum class State : uint8_t { idle, building, running, evicting };

  // Pinned memory that goes back at the end.
  struct Staging : Immovable {
    ~Staging();
    Ref<Provider> provider;
    gov_buffer buffer{};
  };

  Executor(Provider &provider, const gov_executor_options &options, const Model &model);
  ~Executor() = default;
  bool try_finish() override;

  template <class Callback>
  void call_model(const char *name, Callback callback);
  void describe_plans(uint64_t tensor_count);
  Plan &plan_of(uint32_t bucket);
  // Moves the state from idle to `purpose`, or throws if another caller has the executor.
  void take(State purpose);
  // Ends the capture that a failed build may have left open.
  void settle_stream();
  void build(uint32_t bucket);
  Plan &largest_plan();
  uint64_t give_back(uint64_t wanted) noexcept;

  Provider &provider_;
  const Model model_;
  const Buckets buckets_;
  const uint64_t layout_effort_;
  std::atomic<State> state_{State::idle};
  Plan *running_ = nullptr;
  bool may_be_capturing_ = false; // since a build failed

  // Each of these needs the ones before it, and so is destroyed before them.
  Ref<Stream> stream_;
  Staging staging_;
  std::unique_ptr<Workspace> workspace_;
  std::deque<Plan> plans_;
  std::unique_ptr<Reclaimer> reclaimer_;
};

} // namespace gov
