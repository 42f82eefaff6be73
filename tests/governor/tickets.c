#include "tickets.h"

#include <sys/resource.h>

gov_provider *make_shareable(uint64_t limit) {
  gov_provider *provider = make_provider(limit);
  configure(provider, "shareable", "on");
  return provider;
}

gov_ticket ticket_of(gov_provider *provider, gov_buffer buffer) {
  gov_ticket ticket;
  OK(gov_buffer_share(provider, &buffer, &ticket, &error));
  return ticket;
}

static void release_shared(void *shared) { gov_shared_release(shared); }

gov_shared *open_ticket(gov_provider *provider, gov_ticket ticket) {
  gov_shared *shared = NULL;
  OK(gov_shared_open(provider, &ticket, &shared, &error));
  after_test(release_shared, shared);
  return shared;
}

void drop_shared(gov_shared *shared) {
  cancel_after_test(shared);
  gov_shared_release(shared);
}

gov_buffer mapping_of(const gov_shared *shared) {
  gov_buffer mapping;
  OK(gov_buffer_find(gov_shared_address(shared), &mapping, NULL, &error));
  return mapping;
}

uint8_t shared_byte(gov_stream *stream, const gov_shared *shared, uint64_t offset) {
  const gov_buffer mapping = mapping_of(shared);
  return byte_at(stream, mapping, gov_shared_address(shared) - mapping.address + offset);
}

void fill_shared(gov_stream *stream, const gov_shared *shared, uint64_t bytes, uint8_t value) {
  const gov_buffer mapping = mapping_of(shared);
  fill(stream, mapping, gov_shared_address(shared) - mapping.address, bytes, value);
  synchronize(stream);
}

void limit_descriptors(unsigned most) {
  const struct rlimit limit = {most, most};
  EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
}
