// What a gov_region is: an extent, a live block that describes it, and a reference on its provider.
// Its state is under the mutex of the provider's Regions, whose worker also ends it.
#pragma once

#include "provider/provider.hpp"

#include <gov/region.h>

struct gov_region {};

namespace gov {

class Region : public gov_region, public Counted<Region> {
public:
  static Ref<Region> create(Provider &provider, const gov_region_options &options);
  static Ref<Region> import(Provider &provider, int descriptor, const gov_region_options &options);
  void last_release() noexcept;

  void resize(uint64_t bytes, Stream *stream, const Terms &terms, const char *purpose = "region");
  // For an owner that has no notice, and knows that no work can touch what goes.
  void truncate(uint64_t bytes) noexcept;
  gov_region_info describe();
  Descriptor export_pages();
  [[nodiscard]] uint64_t address() const { return extent_.range().begin; }

private:
  friend class Regions;
  friend struct std::default_delete<Region>;
  using Lock = std::unique_lock<std::mutex>;

  // One or more shrinks whose pages have not been taken away yet.
  struct Shrink {
    WaitList holds;
    size_t keep_pages = 0;
    uint64_t ticket = UINT64_MAX;
    uint64_t made_ns = 0;

    explicit operator bool() const { return ticket != UINT64_MAX; }
  };

  Region(Provider &provider, const gov_region_options &options, SharedPage::Kind kind);
  ~Region() = default;

  template <class Fill>
  static Ref<Region> make(Provider &provider, const gov_region_options &options,
                          SharedPage::Kind kind, Fill fill);
  void share_prefix(const Region &source);
  void open_block(uint64_t bytes);
  [[nodiscard]] size_t pages_for(uint64_t bytes) const {
    return (bytes + extent_.page_bytes() - 1) / extent_.page_bytes();
  }
  [[nodiscard]] size_t read_only_pages() const { return pages_for(read_only_bytes_); }
  [[nodiscard]] uint64_t surplus_bytes() const {
    return excess(extent_.mapped_bytes(), pages_for(buffer_.bytes) * extent_.page_bytes());
  }
  // The same, whether or not those pages are asleep.
  [[nodiscard]] uint64_t leaving_bytes() const {
    return excess(extent_.size(), pages_for(buffer_.bytes)) * extent_.page_bytes();
  }
  template <class Predicate>
  [[nodiscard]] bool all_holds(Predicate predicate) const {
    return older_.holds.all(predicate) && newer_.holds.all(predicate);
  }
  void set_size(uint64_t bytes, const Stream *stream) noexcept;
  void shrink(uint64_t bytes, Stream *stream);
  bool follows_shrink(Stream *stream, User user);
  bool grow(uint64_t bytes, Stream *stream, User user, Credit &credit);
  std::optional<Shortage> try_resize(uint64_t bytes, Request &request, User user, Claim &claim,
                                     Credit &credit);
  bool try_close() noexcept;
  void notify(Range range) const;

  Provider &provider_;
  Regions &regions_;
  const gov_region_options options_; // with its sizes filled in
  const SharedPage::Kind kind_;
  Extent extent_;
  Peekable<Block *> block_; // null once it is closed
  gov_buffer buffer_{};
  uint64_t read_only_bytes_ = 0;
  uint64_t foreign_bytes_ = 0; // at its start, which are not counted as its own

  // The older is carried out by itself, so that later shrinks cannot keep putting it off.
  Shrink older_;
  Shrink newer_;
  bool released_ = false;
};

} // namespace gov
