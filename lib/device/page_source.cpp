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

std::optional<PageHandle> PageSource::commit(Range range, Access access) {
  const std::optional<PageHandle> page = create(range.size());
  if (!page)
    return std::nullopt;
  AtScopeEnd drop([&] { best_effort("releasing a page", [&] { release(*page, range.size()); }); });
  if (!unless_full([&] { map(range, *page); }))
    return std::nullopt;
  AtScopeEnd take_away([&] { best_effort("unmapping a page", [&] { unmap(range); }); });
  if (!unless_full([&] { grant_access(range, access); }))
    return std::nullopt;
  take_away.dismiss();
  drop.dismiss();
  return page;
}

} // namespace gov
