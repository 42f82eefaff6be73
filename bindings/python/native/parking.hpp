// The buffers of one device that mortal streams have touched. The free of one is parked until each
// of those streams has shown itself alive again, or the whole device has been waited for.
#pragma once

#include "streams.hpp"

#include <unordered_map>
#include <unordered_set>

namespace gov_python {

class Parking {
public:
  void note_use(const gov_buffer &buffer, const Visit &visit);

  // False, and with no lock taken as a rule, if no mortal stream has touched the buffer.
  // `home` is the allocating stream if that is lasting, or null.
  bool park(const gov_buffer &buffer, gov_stream *home);

  // Puts the parked frees that wait for this stream behind its work.
  void settle(gov_provider *provider, const Visit &visit);

  // Waits for the device if any free is parked, which no capture survives. Returns the bytes freed.
  uint64_t drain(gov_provider *provider);

private:
  struct Entry {
    gov_buffer buffer{};
    std::unordered_set<StreamId> awaited;
    gov_stream *home = nullptr;
    bool is_parked = false;
  };
  using Entries = std::unordered_map<uint64_t, Entry>; // by the buffer's id

  std::atomic<uint32_t> &entries_like(uint64_t id) {
    return counts_[id * 0x9e3779b97f4a7c15U >> (64 - count_bits)];
  }
  Entries::iterator forget(Entries::iterator entry);

  static constexpr unsigned count_bits = 12;
  std::array<std::atomic<uint32_t>, size_t{1} << count_bits> counts_{};
  std::mutex mutex_; // never held over a call that waits
  Entries entries_;
  std::unordered_map<StreamId, std::unordered_set<uint64_t>> parked_on_;
};

} // namespace gov_python
