#include "replay/verifier.hpp"

#include "text.hpp"

#include <algorithm>
#include <iterator>

namespace gov::cli {
namespace {

struct Range {
  std::uint64_t offset;
  std::uint64_t bytes;
};

// The two ends of a block. In a small one they shrink, so that they never overlap.
std::array<Range, 2> ends_of(std::uint64_t bytes, std::uint64_t stamp_bytes) {
  const std::uint64_t head = std::min(bytes, stamp_bytes);
  const std::uint64_t tail = std::min(bytes - head, stamp_bytes);
  return {{{0, head}, {bytes - tail, tail}}};
}

// Seven bits of the serial number to a byte, lowest first so that neighbours differ even in a block
// of one byte. The top bit is set because a fresh page reads as zeros.
std::uint8_t stamp_byte(std::uint64_t serial, std::size_t index) {
  return static_cast<std::uint8_t>(serial >> (7 * index) | 0x80U);
}

} // namespace

Verifier::Verifier(const Trace &trace, ProviderAllocator &allocator)
    : records_(trace.allocations), by_slot_(trace.slots), trace_(trace), allocator_(allocator) {}

// After an exception, copies may still be queued.
Verifier::~Verifier() {
  for (std::size_t index = 0; index < trace_.streams; ++index)
    gov_stream_synchronize(allocator_.stream(index), nullptr);
}

void Verifier::allocated(std::size_t step, const gov_buffer &buffer) {
  Record &record = records_.at(used_++);
  record.step = step;
  by_slot_[trace_.steps[step].slot] = &record;
  if (buffer.bytes == 0)
    return;

  record.overlaps = find_overlap(buffer);
  if (record.overlaps == nullptr)
    live_.emplace(buffer.address, &record);

  const auto ends = ends_of(buffer.bytes, stamp_bytes);
  for (std::size_t end = 0; end < ends.size(); ++end) {
    for (std::size_t index = 0; index < ends[end].bytes; ++index)
      record.written[end][index] = stamp_byte(2 * used_ + end, index);
    call(gov_stream_upload, allocator_.stream(trace_.steps[step].stream), &buffer, ends[end].offset,
         record.written[end].data(), ends[end].bytes);
  }
}

void Verifier::freeing(std::size_t step, const gov_buffer &buffer) {
  if (buffer.bytes == 0)
    return;
  Record &record = *by_slot_[trace_.steps[step].slot];
  if (record.overlaps == nullptr)
    live_.erase(buffer.address);

  const auto ends = ends_of(buffer.bytes, stamp_bytes);
  for (std::size_t end = 0; end < ends.size(); ++end)
    call(gov_stream_download, allocator_.stream(trace_.steps[record.step].stream),
         record.read[end].data(), &buffer, ends[end].offset, ends[end].bytes);
}

const Verifier::Record *Verifier::find_overlap(const gov_buffer &buffer) const {
  const auto after = live_.lower_bound(buffer.address + buffer.bytes);
  if (after == live_.begin())
    return nullptr;
  const auto &[address, record] = *std::prev(after);
  return address + trace_.steps[record->step].bytes > buffer.address ? record : nullptr;
}

Verdict Verifier::verdict() {
  allocator_.synchronize();
  Verdict verdict;
  verdict.checked_blocks = used_;
  for (const Record &record : records_) {
    const bool damaged = record.overlaps != nullptr || record.read != record.written;
    if (damaged && verdict.damaged_blocks++ == 0)
      verdict.first_damage = describe_damage(record);
  }
  return verdict;
}

std::string Verifier::describe_damage(const Record &record) const {
  const std::string block = concat(trace_.name, ':', trace_.lines[record.step], ": the block of ",
                                   trace_.steps[record.step].bytes, " bytes ");
  if (record.overlaps != nullptr)
    return concat(block, "overlaps the live block from line ", trace_.lines[record.overlaps->step]);
  return concat(block, "lost the stamp at its ",
                record.read[0] != record.written[0] ? "start" : "end", " before its free");
}

} // namespace gov::cli
