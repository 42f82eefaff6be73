// The formats that the members of a group share: the ledger file, and the messages on their
// sockets. Members may run different releases of gov, so these are stored data, which
// docs/contributing/group-protocol.md specifies. Nothing here has state.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <tuple>

namespace gov::group {

// A change that an earlier release could safely ignore uses reserved bytes or a new kind of
// request. Any other needs a new version, which earlier releases refuse.
constexpr uint32_t format_version = 1;
constexpr size_t slot_count = 128;
constexpr uint64_t id_bound = uint64_t{1} << 48;

// Locks are on single bytes. A slot's is at its number, and a member's is this far past its id.
constexpr uint64_t presence_locks = uint64_t{1} << 32;

struct Header {
  std::array<char, 8> magic{'g', 'o', 'v', 'g', 'r', 'o', 'u', 'p'};
  uint32_t version = format_version;
  std::array<char, 500> reserved{};
};

// The group's limit. Each record has a copy, so no writer needs to exclude another.
struct Limit {
  // Whether this copy overrules another. Of two that were set at once, the tighter one does.
  [[nodiscard]] bool overrules(const Limit &other) const {
    return std::tuple(stamp, other.bytes - 1) > std::tuple(other.stamp, bytes - 1);
  }

  uint64_t stamp = 0;    // one more than that of the limit which it replaced
  uint64_t bytes = 0;    // 0 is none
  uint64_t declared = 0; // by the members' settings, before any operator changed it
};

// What a member publishes only for people to see.
struct Figures {
  bool operator==(const Figures &) const = default;

  uint64_t live = 0;
  uint64_t spilled = 0;
  uint64_t own_limit = 0;
  uint64_t refusals = 0;
};

struct Record {
  // FNV-1a over the 64-bit words after the checksum, with the high half folded down at each step.
  [[nodiscard]] uint64_t sum() const {
    std::array<uint64_t, 64> words{};
    std::memcpy(words.data(), this, sizeof words);
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t at = 1; at < words.size(); ++at) {
      hash = (hash ^ words[at]) * 0x100000001b3;
      hash ^= hash >> 32;
    }
    return hash;
  }

  uint64_t checksum = 0;
  uint64_t writes = 0;
  uint64_t id = 0; // 0 if it is no member's
  uint64_t pid = 0;
  uint64_t ordinal = 0;
  uint64_t claimed = 0; // the greatest of held, floor, and what it is trying to get
  uint64_t held = 0;
  uint64_t floor = 0;
  Limit limit;
  Figures figures;
  uint64_t precedence_ns = 0; // when one of its claims asked the others to hold back, or 0
  std::array<uint64_t, 16> reserved{};
  std::array<char, 256> name{};
};

struct Table {
  Header header;
  std::array<Record, slot_count> records;
};

// A record lies within one page, so the kernel writes all of it or none, even for a killed process.
static_assert(sizeof(Header) == 512 && sizeof(Record) == 512 && offsetof(Record, name) == 256);

// A connection carries one request, and then one reply.
struct Request {
  enum Kind : uint32_t {
    idle_pages = 1,  // release up to `amount` bytes of them
    reclaimable = 2, // the same, and ask the reclaimers too
    hint = 3,        // as idle_pages, although the caller does not wait
    status = 4,      // read the ledger and publish; the reply has a Status, and a TagRow a tag
    set_limit = 5,   // the member's own limit becomes `amount`
    trim = 6,
    report = 7 // `amount` is one of GOV_REPORT_*
  };

  uint32_t version = format_version;
  uint32_t kind = 0;
  uint64_t amount = 0;
  uint64_t timeout_ns = 0;
};

struct Reply {
  uint32_t version = format_version;
  int32_t status = 0;
  int32_t native_code = 0;
  uint32_t reserved = 0;
  uint64_t amount = 0; // the bytes that were released
  uint64_t length = 0; // of what follows, which after a failure is the message
};

struct Status {
  uint64_t refusal_unix_time = 0; // 0 if there has been no refusal
  std::array<char, 504> refusal{};
};

struct TagRow {
  uint64_t tag = 0;
  uint64_t live = 0;
  uint64_t refusals = 0;
  std::array<char, 256> name{};
};

} // namespace gov::group
