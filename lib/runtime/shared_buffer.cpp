// The importing side of a shared buffer. No lock is held while the exporter is asked, so a slow one
// holds up no other call. Two threads that open the same pages at once may each map them.
#include "runtime/shared_buffer.hpp"

#include "os/message.hpp"

namespace gov {
namespace {

void require_fitting(const Provider &provider, const Ticket &ticket) {
  if (ticket.mark != Ticket::our_mark)
    fail(GOV_ERROR_INVALID_ARGUMENT, "`ticket` is not one from gov_buffer_share");
  if (ticket.format != Ticket::our_format)
    fail(GOV_ERROR_UNSUPPORTED,
         "the ticket has format %" PRIu64 ", and this library reads %" PRIu64
         "; use the same version of gov in both processes",
         ticket.format, Ticket::our_format);
  if (ticket.buffer.device.kind != provider.device.id().kind ||
      (ticket.pinned != 0) != provider.is_pinned)
    fail(GOV_ERROR_WRONG_DEVICE,
         "the buffer was shared from another kind of memory than this provider's on %s",
         DeviceName(provider.device.id()).text);
}

// Returns the descriptors of the pages that `answer` describes. A device that the exporter has lost
// is not lost to this process.
std::vector<Descriptor> ask_exporter(const TicketQuestion &question, TicketAnswer &answer) try {
  const std::optional<Descriptor> connection = ask_local_socket(
      question.ticket.exporter, &question, sizeof question, policy::exporter_patience_ns);
  ReceivedMessage message;
  if (connection)
    message = receive_message(connection->get(), &answer, sizeof answer, Reading::take);
  if (message.size != sizeof answer)
    fail(GOV_ERROR_UNKNOWN_BUFFER, "it has ended, or is on another machine or network namespace");
  if (const gov_error &error = answer.error; error.status != GOV_OK)
    throw make_error(error.status == GOV_ERROR_DEVICE_LOST ? GOV_ERROR_DRIVER : error.status,
                     error.native_code, "%.400s", error.message);
  message.require_descriptors();
  return std::move(message.attached);
} catch (const Error &error) {
  throw make_error(error.status, error.native_code, "asking process %u for its buffer: %s",
                   question.ticket.process, error.message);
}

// The pages come a few at a time, and each descriptor is closed once its page is imported.
Ref<RegionHandle> map_run(Provider &provider, const Ticket &ticket) {
  ImportedPages imported(provider.source);
  do {
    TicketAnswer answer;
    const std::vector<Descriptor> pages = ask_exporter({ticket, imported.bytes}, answer);
    if (pages.empty() || pages.size() > TicketAnswer::most_pages)
      fail(GOV_ERROR_INTERNAL, "process %u sent %zu pages", ticket.process, pages.size());
    for (size_t index = 0; index < pages.size(); ++index) {
      const uint64_t size = answer.page_bytes[index];
      if (size == 0 || size % provider.source.granule() != 0)
        fail(GOV_ERROR_WRONG_DEVICE, "%s cannot map the exporter's page of %" PRIu64 " bytes",
             DeviceName(provider.device.id()).text, size);
      imported.add(pages[index].get(), size);
    }
  } while (imported.bytes < ticket.run_bytes);
  return RegionHandle::adopt(provider, imported);
}

} // namespace

// A mapping lists itself in a table of the process for as long as it has users.
struct SharedBuffer::Mapping : Immovable {
  using Key = std::tuple<uint64_t, SocketName, PageRun>; // the provider, which its region keeps
  struct Table {
    Mutex mutex{Rank::handoff};
    std::map<Key, std::weak_ptr<Mapping>> mappings;
  };

  Mapping(Key name, Ref<RegionHandle> mapped) : key(std::move(name)), region(std::move(mapped)) {}

  ~Mapping() {
    const std::scoped_lock lock(table.mutex);
    if (const auto entry = table.mappings.find(key);
        entry != table.mappings.end() && entry->second.expired())
      table.mappings.erase(entry);
  }

  static std::shared_ptr<Mapping> find(const Key &key) {
    auto &all = immortal<Table>();
    const std::scoped_lock lock(all.mutex);
    const auto entry = all.mappings.find(key);
    return entry == all.mappings.end() ? nullptr : entry->second.lock();
  }

  static std::shared_ptr<Mapping> add(const Key &key, Ref<RegionHandle> region) {
    auto mapping = std::make_shared<Mapping>(key, std::move(region));
    const std::scoped_lock lock(mapping->table.mutex);
    mapping->table.mappings[key] = mapping;
    return mapping;
  }

  Table &table = immortal<Table>();
  const Key key;
  const Ref<RegionHandle> region;
};

SharedBuffer::SharedBuffer(Provider &provider, const Ticket &ticket) {
  require_fitting(provider, ticket);
  RegionHandle::require_possible(provider);
  const Mapping::Key key{as_address(&provider), ticket.exporter, ticket.run};
  mapping_ = Mapping::find(key);
  if (mapping_) {
    TicketAnswer answer;
    ask_exporter({ticket, UINT64_MAX}, answer);
  } else {
    mapping_ = Mapping::add(key, map_run(provider, ticket));
  }
  address_ = mapping_->region->address() + ticket.offset;
}

} // namespace gov
