// This file checks a batch's entries and sorts them into lists. It keeps the registry locked for
// reading while it looks addresses up, so no provider can end meanwhile.
#include "transfer/checked_batch.hpp"

#include "transfer/shape.hpp"

namespace gov {

struct CheckedBatch::EntryName {
  EntryName(const gov_batch &batch, uint64_t entry) {
    const bool range = entry < batch.range_count;
    (void)std::snprintf(text, sizeof text, "%s[%" PRIu64 "]", range ? "ranges" : "tensors",
                        range ? entry : entry - batch.range_count);
  }
  char text[32]{};
};

void CheckedBatch::Recycle::operator()(Lists *lists) const {
  for (auto *copies : {&lists->for_kernels, &lists->for_driver, &lists->pageable})
    copies->clear();
  lists->targets.clear();
  lists->sources.clear();
  lists->used.clear();
  immortal<Recycler<Lists>>().give(lists);
}

CheckedBatch::CheckedBatch(Stream &stream, const gov_batch &batch)
    : batch_(batch), lists_(immortal<Recycler<Lists>>().take()) {
  const Side::Wants host =
      batch.flags & GOV_BATCH_PAGEABLE ? Side::Wants::any_host : Side::Wants::pinned;
  const auto wants = [&](uint32_t host_direction) {
    return batch.direction == host_direction ? host : Side::Wants::device;
  };
  const registry::Reader providers;
  Side to(true, wants(GOV_DIRECTION_DOWNLOAD), stream.device(), providers, lists_->used);
  Side from(false, wants(GOV_DIRECTION_UPLOAD), stream.device(), providers, lists_->used);
  uint64_t entry = 0;
  try {
    for (const Copy &copy : std::span(batch.ranges, batch.range_count)) {
      add(entry, copy, to, from);
      ++entry;
    }
    for (const gov_tensor_copy &pair : std::span(batch.tensors, batch.tensor_count)) {
      add(entry, {pair.to.address, pair.from.address, matching_bytes(pair.to, pair.from)}, to,
          from);
      ++entry;
    }
  } catch (const Error &error) {
    throw make_error(error.status, error.native_code, "%s: %s", EntryName(batch, entry).text,
                     error.message);
  }
  require_no_overlap();
}

// Checks one entry, and extends the previous copy if this one continues it on both sides.
void CheckedBatch::add(uint64_t entry, Copy copy, Side &to, Side &from) {
  if (copy.bytes == 0)
    return;
  // Only copies within the same allocations are merged, because the driver refuses a copy that runs
  // from one allocation into the next.
  const bool same_target = to.check(copy.to, copy.bytes);
  const bool same_source = from.check(copy.from, copy.bytes);
  lists_->targets.push_back({{copy.to, copy.to + copy.bytes}, entry});
  if (batch_.direction == GOV_DIRECTION_WITHIN)
    lists_->sources.push_back({{copy.from, copy.from + copy.bytes}, entry});

  if (latest_ && same_target && same_source) {
    if (Copy &last = latest_->back();
        last.to + last.bytes == copy.to && last.from + last.bytes == copy.from) {
      last.bytes += copy.bytes;
      return;
    }
  } else if (to.is_pageable() || from.is_pageable()) {
    latest_ = &pageable();
  } else {
    latest_ = to.is_seen_by_kernels() && from.is_seen_by_kernels() ? &for_kernels() : &for_driver();
  }
  latest_->push_back(copy);
}

// The copies of a batch run in any order, so none may write what another reads or writes.
void CheckedBatch::require_no_overlap() const {
  std::vector<Extent> &targets = lists_->targets;
  const auto begin = [](const Extent &each) { return each.range.begin; };
  if (!std::ranges::is_sorted(targets, {}, begin))
    std::ranges::sort(targets, {}, begin);
  const auto clash = std::ranges::adjacent_find(
      targets, [](const Extent &a, const Extent &b) { return a.range.overlaps(b.range); });
  if (clash != targets.end()) {
    const auto [first, second] = std::minmax(clash[0].entry, clash[1].entry);
    fail(GOV_ERROR_INVALID_ARGUMENT, "%s: `to` overlaps `to` of %s", EntryName(batch_, second).text,
         EntryName(batch_, first).text);
  }
  for (const Extent &source : lists_->sources) {
    const auto target = std::ranges::upper_bound(targets, source.range.begin, {},
                                                 [](const Extent &each) { return each.range.end; });
    if (target != targets.end() && target->range.overlaps(source.range))
      fail(GOV_ERROR_INVALID_ARGUMENT, "%s: `from` overlaps `to` of %s; use two batches",
           EntryName(batch_, source.entry).text, EntryName(batch_, target->entry).text);
  }
}

void CheckedBatch::record_uses(Stream &stream) const {
  // The list alternates between the two sides, and each seldom changes provider. So the stream is
  // looked up once for the latest pinned provider, and once for the latest other one.
  std::array<std::pair<Provider *, User>, 2> known{};
  for (const auto &[provider, buffer] : lists_->used) {
    auto &[cached, user] = known[provider->is_pinned ? 1 : 0];
    if (cached != provider)
      user = provider->user(stream);
    cached = provider;
    provider->buffers.record_use(buffer, user);
  }
}

} // namespace gov
