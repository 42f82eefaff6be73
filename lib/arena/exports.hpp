// The arena's buffers that have been shared with other processes, and the pages under them.
//
// Only idle pages are moved or trimmed, so a live buffer keeps its pages unless they sleep. A free
// does not come here, which keeps it on the warm path. Instead each use of an entry checks that its
// buffer is still live, and dead entries are swept out as the table grows.
//
// Thread-safe. Each method takes the arena's mutex.
#pragma once

#include "arena/ticket.hpp"
#include "heap/address_space.hpp"
#include "heap/buffers.hpp"

#include <map>

namespace gov {

class Exports : Immovable {
public:
  Exports(PageSet &pages, const AddressSpace &addresses, Buffers &buffers)
      : pages_(pages), addresses_(addresses), buffers_(buffers) {}

  // Fills in where the ticket's buffer lies, and makes the ticket good while that is live.
  void add(Ticket &ticket);

  // Fills in the sizes of the pages that are asked for, and returns their descriptors.
  std::vector<Descriptor> export_pages(const TicketQuestion &question, TicketAnswer &answer);

  // Keeps the pages of the live shared buffers out of the sleep that has just frozen the arena.
  // Returns the ids of those buffers, in rising order.
  std::vector<uint64_t> keep_awake();

private:
  template <class Visit>
  void each_page(Range range, Visit visit) const;
  void sweep();

  PageSet &pages_;
  const AddressSpace &addresses_;
  Buffers &buffers_;
  std::map<uint64_t, Ticket> tickets_; // by the buffer's id
  size_t next_sweep_ = 0;
};

} // namespace gov
