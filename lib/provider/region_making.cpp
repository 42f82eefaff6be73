// Making a region, and passing its pages to another process.
#include "os/fd_bundle.hpp"
#include "provider/admission.hpp"
#include "provider/region.hpp"

namespace gov {
namespace {

uint64_t whole_pages(uint64_t bytes, uint64_t page_bytes) {
  return (bytes + page_bytes - 1) / page_bytes * page_bytes;
}

void require_virtual_memory(const Provider &provider) {
  provider.require_awake();
  if (!provider.can_have_regions())
    fail(GOV_ERROR_UNSUPPORTED, "a region needs the device's virtual memory, which %s",
         provider.commits_on_demand() ? "this driver lacks" : "an injected allocator replaces");
}

} // namespace

Region::Region(Provider &provider, const gov_region_options &options, SharedPage::Kind kind)
    : provider_(provider), regions_(provider.regions_), options_(options), kind_(kind),
      extent_(provider.pages_, provider.account_,
              whole_pages(std::max<uint64_t>(options.capacity_bytes, 1), options.page_bytes),
              options.page_bytes) {}

void Region::open_block(uint64_t bytes) {
  Lane &lane = provider_.lanes_.idle();
  provider_.lanes_.prepare(lane, options_.tag);
  const std::scoped_lock lock(lane.lock);
  Block *block = provider_.lanes_.pool().take();
  block->start = address();
  block->set_detail(read_only_bytes_);
  block->is_region = true;
  buffer_ = provider_.open_buffer(*block, lane, 0, options_.tag);
  block->bytes = buffer_.bytes = foreign_bytes_ = bytes;
  block_ = block;
}

// `fill` appends the pages that it starts with, and gives their bytes.
template <class Fill>
Ref<Region> Region::make(Provider &provider, const gov_region_options &options,
                         SharedPage::Kind kind, Fill fill) {
  Provider::Admission admission(provider);
  require_virtual_memory(provider);
  Regions &regions = provider.regions_;
  const std::scoped_lock lock(regions.mutex_);
  provider.require_awake();
  std::unique_ptr<Region> region(new Region(provider, options, kind));
  const uint64_t bytes = fill(*region);
  Credit none(provider.account_);
  if (!region->extent_.map(none, {regions.access_.peers, region->read_only_bytes_ != 0}))
    fail(GOV_ERROR_OUT_OF_MEMORY, "the device has no memory to map the region's pages; free some");
  std::map<uint64_t, Region *> entry{{region->address(), region.get()}};
  region->open_block(bytes);
  {
    const std::scoped_lock indexing(regions.index_lock_);
    regions.by_address_.merge(entry);
  }
  ++regions.count_;
  provider.retain();
  admission.served = true;
  return Ref<Region>(region.release());
}

void Region::share_prefix(const Region &source) {
  const uint64_t bytes = options_.prefix_bytes != 0 ? options_.prefix_bytes : source.buffer_.bytes;
  const char *problem = nullptr;
  if (source.kind_ == SharedPage::Kind::imported)
    problem = "is of an imported region";
  else if (source.options_.page_bytes != options_.page_bytes)
    problem = "has pages of another size";
  else if (bytes % options_.page_bytes != 0)
    problem = "is not whole pages";
  else if (bytes > source.buffer_.bytes || bytes > options_.capacity_bytes)
    problem = "is more than its region has, or than the capacity";
  else if (kind_ == SharedPage::Kind::exportable && source.kind_ != kind_)
    problem = "is not exportable";
  if (problem)
    fail(GOV_ERROR_INVALID_ARGUMENT, "the prefix of %" PRIu64 " bytes, in pages of %" PRIu64 ", %s",
         bytes, source.options_.page_bytes, problem);
  extent_.append_from(source.extent_, bytes / options_.page_bytes);
  read_only_bytes_ = bytes;
}

Ref<Region> Region::create(Provider &provider, const gov_region_options &asked) {
  require_virtual_memory(provider);
  gov_region_options options = asked;
  const auto *source = static_cast<const Region *>(asked.prefix);
  const bool exportable = (options.flags & GOV_REGION_EXPORTABLE) != 0;
  const uint64_t granule = provider.pages_.granule();
  if (options.capacity_bytes == 0 ||
      std::max(options.capacity_bytes, options.page_bytes) >= max_bytes)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "the capacity must be above 0, and it and the page below 2^60");
  if (source ? &source->provider_ != &provider : options.prefix_bytes != 0)
    fail(GOV_ERROR_INVALID_ARGUMENT, "the prefix must be a region of the same provider");
  const uint64_t least_page =
      exportable ? whole_pages((options.capacity_bytes - 1) / FdBundle::most_pages + 1, granule)
                 : granule;
  if (options.page_bytes == 0)
    options.page_bytes = source ? source->options_.page_bytes : least_page;
  if (options.page_bytes % granule != 0 || options.page_bytes < least_page)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "pages of %" PRIu64 " bytes will not do; they must be a multiple of %" PRIu64
         ", and for this region at least %" PRIu64,
         options.page_bytes, granule, least_page);
  return make(provider, options,
              exportable ? SharedPage::Kind::exportable : SharedPage::Kind::ordinary,
              [&](Region &region) {
                if (source)
                  region.share_prefix(*source);
                return region.read_only_bytes_;
              });
}

Descriptor Region::export_pages() {
  if (kind_ != SharedPage::Kind::exportable)
    fail(GOV_ERROR_INVALID_ARGUMENT, "the region was not made with GOV_REGION_EXPORTABLE");
  const std::scoped_lock lock(regions_.mutex_);
  FdBundle bundle{provider_.id_.kind, provider_.pinned_, options_.page_bytes, buffer_.bytes, {}};
  for (size_t index = 0; index < pages_for(buffer_.bytes); ++index)
    bundle.pages.push_back(
        provider_.pages_.export_page(extent_.page(index).handle.value_or(PageHandle{})));
  return bundle.wrap();
}

Ref<Region> Region::import(Provider &provider, int descriptor, const gov_region_options &asked) {
  if (asked.capacity_bytes != 0 || asked.page_bytes != 0 || asked.prefix || asked.prefix_bytes != 0)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "an imported region takes its sizes from the exporter, and has no prefix");
  const FdBundle bundle = FdBundle::unwrap(descriptor);
  if (bundle.device_kind != provider.id_.kind || (bundle.pinned != 0) != provider.pinned_)
    fail(GOV_ERROR_WRONG_DEVICE,
         "the region was exported from another kind of memory than this provider's on %s",
         DeviceName(provider.id_).text);
  gov_region_options options = asked;
  options.capacity_bytes = bundle.bytes;
  options.page_bytes = bundle.page_bytes;
  return make(provider, options, SharedPage::Kind::imported, [&](Region &region) {
    for (size_t index = 0; index < region.pages_for(bundle.bytes); ++index)
      region.extent_.append_imported(bundle.pages[index].get(), options.tag);
    region.read_only_bytes_ = options.flags & GOV_REGION_READ_ONLY ? bundle.bytes : 0;
    return bundle.bytes;
  });
}

} // namespace gov
