// The entry points of <gov/region.h> work on regions. The region's provider does the locking.
#include "capi/call.hpp"

#include "runtime/region_handle.hpp"

using namespace gov;

namespace {

RegionHandle &region_of(gov_region *region) {
  return static_cast<RegionHandle &>(required(region, "region"));
}

gov_region_options read_options(const gov_region_options *theirs, uint32_t known_flags) {
  const gov_region_options options = read_struct(theirs, "options");
  check_flags(options.flags, known_flags, "options->flags");
  check_reserved(options.reserved, "options->reserved");
  check_tag(options.tag);
  return options;
}

} // namespace

gov_status gov_region_create(gov_provider *provider, const gov_region_options *options,
                             gov_region **out, gov_error *error) {
  return guard_device(__func__, error, [&] {
    gov_region *&region = required(out, "out");
    region = RegionHandle::create(unwrap(provider), read_options(options, GOV_REGION_EXPORTABLE))
                 .release();
  });
}

gov_status gov_region_resize(gov_region *region, uint64_t bytes, gov_stream *stream,
                             const gov_claim_options *options, gov_shortfall *shortfall,
                             gov_error *error) {
  return guard_claim(__func__, options, shortfall, error, [&](const Terms &terms) {
    // A reclaimer may release it meanwhile.
    share(&region_of(region))->resize(bytes, unwrap_optional(stream), terms);
  });
}

gov_status gov_region_describe(gov_region *region, gov_region_info *out, gov_error *error) {
  return guard(__func__, error, [&] { StructOut(out, "out").write(region_of(region).describe()); });
}

gov_status gov_region_export(gov_region *region, int32_t *descriptor, gov_error *error) {
  return guard_device(__func__, error, [&] {
    int32_t &out = required(descriptor, "descriptor");
    out = region_of(region).export_pages().release();
  });
}

gov_status gov_region_import(gov_provider *provider, int32_t descriptor,
                             const gov_region_options *options, gov_region **out,
                             gov_error *error) {
  return guard_device(__func__, error, [&] {
    gov_region *&region = required(out, "out");
    const auto chosen =
        options ? read_options(options, GOV_REGION_READ_ONLY) : gov_region_options{};
    region = RegionHandle::import(unwrap(provider), descriptor, chosen).release();
  });
}

void gov_region_retain(gov_region *region) { retain<RegionHandle>(region); }

void gov_region_release(gov_region *region) { release<RegionHandle>(region); }
