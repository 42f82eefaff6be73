#include "parking.hpp"

#include <vector>

namespace gov_python {
namespace {

bool is_live(const gov_buffer &buffer) {
  gov_buffer found;
  return gov_buffer_find(buffer.address, &found, nullptr, nullptr) == GOV_OK &&
         found.id == buffer.id;
}

} // namespace

Parking::Entries::iterator Parking::forget(Entries::iterator entry) {
  --entries_like(entry->first);
  return entries_.erase(entry);
}

void Parking::note_use(const gov_buffer &buffer, const Visit &visit) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = entries_.try_emplace(buffer.id);
  if (is_new)
    ++entries_like(buffer.id);
  entry->second.buffer = buffer;
  entry->second.awaited.insert(visit.id());
}

bool Parking::park(const gov_buffer &buffer, gov_stream *home) {
  if (entries_like(buffer.id) == 0)
    return false;
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(buffer.id);
  if (entry == entries_.end())
    return false;
  entry->second.home = home;
  entry->second.is_parked = true;
  for (const StreamId stream : entry->second.awaited)
    if (stream != unknown_stream)
      parked_on_[stream].insert(buffer.id);
  return true;
}

void Parking::settle(gov_provider *provider, const Visit &visit) {
  const std::scoped_lock lock(mutex_);
  const auto parked = parked_on_.extract(visit.id());
  if (!parked)
    return;
  for (const uint64_t id : parked.mapped()) {
    const auto at = entries_.find(id);
    if (at == entries_.end())
      continue;
    Entry &entry = at->second;
    call(gov_provider_record_use, provider, &entry.buffer, visit.stream());
    entry.awaited.erase(visit.id());
    if (entry.awaited.empty()) {
      gov_stream *stream = entry.home ? entry.home : visit.stream();
      call(gov_provider_deallocate, provider, &entry.buffer, stream);
      forget(at);
    }
  }
}

uint64_t Parking::drain(gov_provider *provider) {
  std::vector<Entries::node_type> taken;
  std::unique_lock lock(mutex_);
  taken.reserve(entries_.size());
  for (auto at = entries_.begin(); at != entries_.end();) {
    if (at->second.is_parked)
      taken.push_back(entries_.extract(at++));
    else // record_stream can name another library's buffer, whose free never comes here
      at = is_live(at->second.buffer) ? std::next(at) : forget(at);
  }
  lock.unlock();

  uint64_t freed = 0;
  for (; !taken.empty(); taken.pop_back()) {
    const gov_buffer &buffer = taken.back().mapped().buffer;
    if (gov_provider_deallocate_sync(provider, &buffer, nullptr) != GOV_OK)
      break;
    freed += buffer.bytes;
    --entries_like(buffer.id);
  }

  // What gov refused, because one of its streams is capturing, stays parked.
  lock.lock();
  for (Entries::node_type &entry : taken)
    entries_.insert(std::move(entry));
  for (auto &[stream, ids] : parked_on_)
    std::erase_if(ids, [&](uint64_t id) { return !entries_.contains(id); });
  std::erase_if(parked_on_, [](const auto &parked) { return parked.second.empty(); });
  return freed;
}

} // namespace gov_python
