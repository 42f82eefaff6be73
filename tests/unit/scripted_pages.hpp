// A source of pages that only keeps the books, and fails the calls that the test names.
#pragma once

#include "pages/page_set.hpp"
#include "unit.hpp"

#include <map>

namespace gov::unit {

inline constexpr uint64_t granule = 2 * MiB;

class ScriptedPages final : public PageSource {
public:
  enum class Call : uint8_t { release, map, grant_access, unmap };

  void fail_next(Call call, gov_status status = GOV_ERROR_DRIVER) { faults_[call] = status; }
  [[nodiscard]] uint64_t used_bytes() const {
    uint64_t bytes = 0;
    for (const auto &[page, size] : pages_)
      bytes += size;
    return bytes;
  }

  uint64_t capacity = GiB;
  bool can_join_pages = true;
  std::map<uint64_t, std::optional<Access>> mappings; // by address; with no access until opened

  [[nodiscard]] uint64_t granule() const override { return unit::granule; }
  [[nodiscard]] uint64_t total_bytes() const override { return capacity; }
  uint64_t free_bytes() override { return excess(capacity, used_bytes()); }
  [[nodiscard]] bool joins_pages() const override { return can_join_pages; }

  std::optional<uint64_t> reserve(uint64_t size) override {
    return std::exchange(next_address_, next_address_ + size);
  }
  void unreserve(Range) noexcept override {}

  std::optional<PageHandle> create(uint64_t size) override {
    if (size > free_bytes())
      return std::nullopt;
    return add(size);
  }
  std::optional<PageHandle> create_exportable(uint64_t size) override { return create(size); }
  PageHandle import_page(int, uint64_t size) override { return add(size); }

  // A wrong call ends the process, since the caller could suppress an exception.
  void release(PageHandle page, uint64_t size) override {
    play(Call::release);
    GOV_CHECK(pages_.contains(page) && pages_[page] == size);
    pages_.erase(page);
  }
  void map(Range range, PageHandle page) override {
    play(Call::map);
    GOV_CHECK(pages_.contains(page) && !mappings.contains(range.begin));
    mappings[range.begin] = std::nullopt;
  }
  void grant_access(Range range, Access access) override {
    play(Call::grant_access);
    GOV_CHECK(mappings.contains(range.begin));
    mappings[range.begin] = access;
  }
  void unmap(Range range) override {
    play(Call::unmap);
    GOV_CHECK(mappings.contains(range.begin));
    mappings.erase(range.begin);
  }

private:
  PageHandle add(uint64_t size) {
    return pages_.emplace(PageHandle{++last_page_}, size).first->first;
  }
  void play(Call call) {
    if (const gov_status status = std::exchange(faults_[call], GOV_OK); status != GOV_OK)
      fail(status, "the script fails this call");
  }

  std::map<Call, gov_status> faults_;
  std::map<PageHandle, uint64_t> pages_;
  uint64_t last_page_ = 0;
  uint64_t next_address_ = 1024 * GiB;
};

// A page set with a limit of 16 granules. One thread uses it, so the tests leave out its mutex.
struct LimitedPages {
  Page &create(uint64_t size, Page::Kind kind = Page::Kind::ordinary) {
    Credit credit(account);
    CHECK(credit.try_charge(size));
    Page *page = set.create(size, kind, credit);
    CHECK(page);
    return *page;
  }
  Page &add(uint64_t address, uint64_t size = granule, Page::Kind kind = Page::Kind::ordinary) {
    Page &page = create(size, kind);
    CHECK(set.map(page, address));
    return page;
  }
  // Whether the account and the device both say that this much memory is in use.
  [[nodiscard]] bool uses(uint64_t bytes) const {
    return account.used() == bytes && source.used_bytes() == bytes;
  }

  ScriptedPages source;
  Account account{Budget::create("pages", 0, nullptr, 16 * granule)};
  PageSet set{source, account, Rank::arena};
};

} // namespace gov::unit
