// The entry points of <gov/layout.h> run the static planner. Calls share nothing, so they take no
// lock.
#include "layout/layout.hpp"

#include "capi/call.hpp"

using namespace gov;

gov_status gov_layout_compute(const gov_layout_item *items, size_t count,
                              const gov_layout_options *options, uint64_t *offsets,
                              gov_layout_result *result, gov_error *error) {
  return guard(__func__, error, [&] {
    const StructOut out(result, "result");
    const auto chosen = options ? read_struct(options, "options") : gov_layout_options{};
    check_flags(chosen.flags, 0, "options->flags");
    if (count != 0) {
      required(items, "items");
      required(offsets, "offsets");
    }
    const Layout layout = compute_layout({items, count}, chosen.effort, chosen.timeout_ns);
    std::ranges::copy(layout.offsets, offsets);
    out.write({0, 0, layout.arena_bytes, layout.lower_bound_bytes, layout.effort_spent});
  });
}
