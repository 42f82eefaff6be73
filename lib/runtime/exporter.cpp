// Gives out tickets, and answers importers' questions about them. The answering thread holds no
// reference on a provider. The registry's lock keeps the provider from ending during an answer.
#include "runtime/exporter.hpp"

#include "os/message.hpp"

#include <sys/socket.h>

namespace gov {
namespace {

std::vector<Descriptor> pages_asked_for(const TicketQuestion &question, TicketAnswer &answer) {
  const registry::Reader providers;
  Provider *owner = providers.owner(question.ticket.buffer);
  if (!owner)
    fail(GOV_ERROR_UNKNOWN_BUFFER, "it has freed the buffer");
  if (owner->life.has(Lifecycle::closed))
    fail(GOV_ERROR_UNKNOWN_BUFFER, "it has closed the buffer's provider");
  return owner->exports.export_pages(question, answer);
}

// An importer that has gone misses its answer, which harms nobody.
void answer_importer(int connection) noexcept {
  TicketQuestion question;
  if (recv(connection, &question, sizeof question, 0) != sizeof question)
    return;
  TicketAnswer answer;
  try {
    const std::vector<Descriptor> pages = pages_asked_for(question, answer);
    send_message(connection, &answer, sizeof answer, pages);
  } catch (...) {
    answer.error = current_error();
    send(connection, &answer, sizeof answer, MSG_NOSIGNAL);
  }
}

} // namespace

Ticket share_buffer(Provider &provider, const gov_buffer &buffer) {
  provider.life.require_open();
  if (provider.buffers.lock(buffer).block.is_region)
    fail(GOV_ERROR_UNSUPPORTED, "the buffer is a region, or was itself opened from a ticket; use "
                                "gov_region_export, or pass that ticket on");
  if (!provider.backend->traits.commits_on_demand)
    fail(GOV_ERROR_UNSUPPORTED, "only the arena's pages can be `shareable`, and this provider %s",
         provider.backend->traits.isolates ? "has `isolate` on" : "has an injected allocator");
  // An initialiser that throws runs again on the next call.
  static const SocketName exporter = serve_local_socket(answer_importer);
  Ticket ticket;
  ticket.exporter = exporter;
  ticket.process = static_cast<uint32_t>(getpid());
  ticket.pinned = provider.is_pinned;
  ticket.buffer = buffer;
  provider.exports.add(ticket);
  return ticket;
}

} // namespace gov
