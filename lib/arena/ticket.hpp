// What is in a gov_ticket, and what an importer and an exporter say to each other about one. These
// are plain bytes. Processes with different versions of gov read them, so any change to this file's
// structs needs a new format number.
#pragma once

#include "base/error.hpp"
#include "os/local_socket.hpp"

#include <compare>

namespace gov {

// Names a run of an exporter's pages. Buffers on the same run can share one mapping of it.
struct PageRun {
  uint64_t first_page = 0; // serial numbers
  uint64_t last_page = 0;
  // The buffer's id if there are pages between those two, which no other live buffer can be on.
  uint64_t filled_by = 0;

  auto operator<=>(const PageRun &) const = default;
};

struct Ticket {
  static constexpr uint64_t our_mark = 0x6572'6168'7376'6f67; // "govshare"
  static constexpr uint64_t our_format = 1;

  uint64_t mark = our_mark;
  uint64_t format = our_format;
  SocketName exporter{};
  uint32_t process = 0; // only for messages
  uint32_t pinned = 0;
  gov_buffer buffer{};
  PageRun run;
  uint64_t run_bytes = 0;
  uint64_t offset = 0; // of the buffer in the run
  std::array<uint64_t, 2> unused{};
};
static_assert(std::has_unique_object_representations_v<Ticket>);

// Asks for the pages of a ticket's run from an offset on. At the run's end there are none, so that
// only asks whether the ticket is still good.
struct TicketQuestion {
  Ticket ticket;
  uint64_t from = 0;
};

// It comes with a descriptor for each page.
struct TicketAnswer {
  // Few enough that neither process runs short of descriptors.
  static constexpr size_t most_pages = 32;

  gov_error error{};
  std::array<uint64_t, most_pages> page_bytes{};
};

} // namespace gov
