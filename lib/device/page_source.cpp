// This file has the methods that all page sources share. They keep no state and take no lock.
#include "device/page_source.hpp"

namespace gov {
namespace {

[[noreturn]] void refuse_sharing() {
  fail(GOV_ERROR_UNSUPPORTED, "this kind of memory cannot be shared between processes");
}

} // namespace

std::optional<PageHandle> PageSource::create_exportable(uint64_t /*size*/) { refuse_sharing(); }
Descriptor PageSource::export_page(PageHandle /*page*/) { refuse_sharing(); }
PageHandle PageSource::import_page(int /*descriptor*/, uint64_t /*size*/) { refuse_sharing(); }

bool PageSource::try_exporting() {
  const auto make = [&] {
    const std::optional<PageHandle> page = create_exportable(granule());
    if (page) {
      AtScopeEnd drop([&] { best_effort("releasing a page", [&] { release(*page, granule()); }); });
      export_page(*page);
      drop.dismiss();
    }
    return page;
  };
  return unless_full([&] { map_alone(granule(), make, "a trial page", Afterwards::undo); });
}

uint64_t PageSource::map_alone(uint64_t size, const PageMaker &make, const char *purpose,
                               Afterwards then) {
  const std::optional<uint64_t> start = reserve(size);
  if (!start)
    fail(GOV_ERROR_OUT_OF_ADDRESS_SPACE, "no addresses for %s", purpose);
  const Range range{*start, *start + size};
  AtScopeEnd free_addresses([&] { unreserve(range); });
  const std::optional<PageHandle> page = make();
  if (!page)
    fail(GOV_ERROR_OUT_OF_MEMORY, "no memory for %s", purpose);
  AtScopeEnd drop([&] { best_effort("releasing a page", [&] { release(*page, size); }); });
  map(range, *page);
  AtScopeEnd take_away([&] { best_effort("unmapping a page", [&] { unmap(range); }); });
  grant_access(range, {});
  if (then == Afterwards::keep) {
    take_away.dismiss();
    drop.dismiss();
    free_addresses.dismiss();
  }
  return range.begin;
}

} // namespace gov
