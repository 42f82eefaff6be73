// The entry points of <gov/share.h> give out tickets and open them. The provider's parts do the
// locking.
#include "capi/call.hpp"

#include "runtime/exporter.hpp"
#include "runtime/shared_buffer.hpp"

using namespace gov;

gov_status gov_buffer_share(gov_provider *provider, const gov_buffer *buffer, gov_ticket *out,
                            gov_error *error) {
  return guard_device(__func__, error, [&] {
    gov_ticket &ticket = required(out, "out");
    ticket = std::bit_cast<gov_ticket>(share_buffer(unwrap(provider), required(buffer, "buffer")));
  });
}

gov_status gov_shared_open(gov_provider *provider, const gov_ticket *ticket, gov_shared **out,
                           gov_error *error) {
  return guard_device(__func__, error, [&] {
    gov_shared *&shared = required(out, "out");
    shared = new SharedBuffer(unwrap(provider), std::bit_cast<Ticket>(required(ticket, "ticket")));
  });
}

gov_address gov_shared_address(const gov_shared *shared) {
  return shared ? static_cast<const SharedBuffer *>(shared)->address() : 0;
}

void gov_shared_release(gov_shared *shared) { release<SharedBuffer>(shared); }
