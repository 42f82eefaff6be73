// The entry points of <gov/plan.h> work on executors. The executor refuses a second caller while it
// is busy.
#include "capi/call.hpp"

#include "plan/executor.hpp"

using namespace gov;

namespace {

Executor &executor_of(gov_executor *executor) {
  return static_cast<Executor &>(required(executor, "executor"));
}

void check_options(const Provider &provider, const gov_executor_options &options) {
  check_flags(options.flags, GOV_EXECUTOR_NO_EVICTION, "options->flags");
  check_tag(options.tag);
  if (options.bucket_count == 0 || options.rank == 0 || options.tensor_count >= uint64_t{1} << 30)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "an executor needs a bucket, a dimension, and fewer than 2^30 tensors");
  checked_array(options.buckets, uint64_t{options.bucket_count} * options.rank, "options->buckets");
  const auto *pinned = static_cast<const Provider *>(options.pinned);
  if (provider.is_pinned || (pinned && !pinned->is_pinned))
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "`options->pinned` must be a pinned provider, and `provider` must not");
  if (pinned && &pinned->device != &provider.device)
    fail(GOV_ERROR_WRONG_DEVICE, "`options->pinned` is not for %s",
         DeviceName(provider.device.id()).text);
}

} // namespace

gov_status gov_executor_create(gov_provider *provider, const gov_executor_options *options,
                               const gov_model_vtable *vtable, void *self, gov_executor **out,
                               gov_error *error) {
  return guard_device(__func__, error, [&] {
    gov_executor *&executor = required(out, "out");
    const gov_executor_options chosen = read_struct(options, "options");
    const gov_model_vtable table = read_struct(vtable, "vtable", UnknownTail::ignored);
    check_options(unwrap(provider), chosen);
    check_flags(table.flags, 0, "vtable->flags");
    required(table.describe, "vtable->describe");
    required(table.enqueue, "vtable->enqueue");
    executor = &Executor::create(unwrap(provider), chosen, {table, self});
  });
}

gov_status gov_executor_choose(const gov_executor *executor, const int64_t *sizes, uint32_t *bucket,
                               gov_error *error) {
  return guard(__func__, error, [&] {
    const auto &self = static_cast<const Executor &>(required(executor, "executor"));
    required(bucket, "bucket") = self.buckets().choose(&required(sizes, "sizes"));
  });
}

gov_status gov_executor_prepare(gov_executor *executor, uint32_t bucket, gov_error *error) {
  return guard_device(__func__, error, [&] { executor_of(executor).prepare(bucket); });
}

gov_status gov_executor_begin(gov_executor *executor, const int64_t *sizes, gov_run *run,
                              gov_error *error) {
  return guard_device(__func__, error, [&] {
    StructOut(run, "run").write(executor_of(executor).begin(&required(sizes, "sizes")));
  });
}

gov_status gov_executor_launch(gov_executor *executor, gov_error *error) {
  return guard_device(__func__, error, [&] { executor_of(executor).launch(); });
}

void gov_executor_end(gov_executor *executor) {
  if (executor)
    static_cast<Executor *>(executor)->end();
}

gov_stream *gov_executor_stream(gov_executor *executor) {
  return executor ? &static_cast<Executor *>(executor)->stream() : nullptr;
}

gov_status gov_executor_describe(gov_executor *executor, uint32_t bucket, gov_plan_info *out,
                                 gov_error *error) {
  return guard(__func__, error,
               [&] { StructOut(out, "out").write(executor_of(executor).describe(bucket)); });
}

gov_status gov_executor_evict(gov_executor *executor, uint32_t bucket, gov_error *error) {
  return guard_device(__func__, error, [&] { executor_of(executor).evict(bucket); });
}

void gov_executor_retain(gov_executor *executor) { retain<Executor>(executor); }

void gov_executor_release(gov_executor *executor) { release<Executor>(executor); }
