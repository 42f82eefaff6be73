// A member is one provider's place in a group. It keeps the group's limit without a lock between
// processes: it writes what it wants, then reads what the others have written, and steps back if
// the sum is too much. Of any two that race, the later reader sees the other's write, so the limit
// holds wherever either is killed or stopped.
//
// Thread-safe. Its mutex guards its record and its ledger, and is held while those are read or
// written. It is never held while another process is waited for.
#pragma once

#include "budget/neighbours.hpp"
#include "group/ledger.hpp"
#include "os/lock.hpp"

namespace gov::group {

class Member final : public Neighbours, public std::enable_shared_from_this<Member> {
public:
  // Another member, as of the latest look.
  struct Other {
    uint64_t id = 0;
    uint64_t spare = 0; // above its floor
    uint64_t idle = 0;  // an estimate, since live bytes are published late
  };

  // Joins with no bytes. `limit` is the one that its settings declare, or 0.
  Member(Folder in, Key key, uint32_t ordinal, const std::string &name, uint64_t limit);

  // Reserves a floor, and the bytes in use, with the others' idle pages if need be. That can wait.
  void reserve(uint64_t floor, uint64_t used);
  // For a floor that is no higher than the present one.
  void lower_floor(uint64_t floor) noexcept;
  // Changes the group's limit, and returns the one that it had.
  Limit change_limit(Limit limit);
  void publish(const Figures &figures) noexcept;
  void rename(std::string_view name) noexcept;
  // Asks the others to hold back, until each call has been matched by one of end_precedence().
  void begin_precedence() noexcept;
  void end_precedence() noexcept;

  [[nodiscard]] Record record();
  // The bytes that it has given back in all.
  [[nodiscard]] uint64_t refunded() const { return refunded_; }
  [[nodiscard]] std::vector<Other> others();
  // It changes whenever another member's committed or published bytes have, as of the latest look.
  [[nodiscard]] uint64_t writes_of_others();
  // The limit that the group had, if joining changed it.
  [[nodiscard]] std::optional<Limit> replaced_limit() const { return replaced_limit_; }

  void look() override;
  bool try_hold(uint64_t used) noexcept override;
  Allotment settle(uint64_t used) noexcept override;
  std::unique_ptr<Appeal> begin_appeal() override;
  bool should_hold_back() override;
  Holdings holdings() override;

  const Folder folder;
  const uint64_t id;

private:
  // These hold the mutex.
  void read();
  void write();
  void write_later_if_need_be() noexcept;
  [[nodiscard]] uint64_t missing_for(uint64_t bytes) const;
  uint64_t try_take(uint64_t floor, uint64_t used);

  Mutex mutex_{Rank::group_member};
  Ledger ledger_;
  Record record_;
  std::optional<Limit> replaced_limit_;
  bool is_unwritten_ = false;
  bool is_readable_ = true;
  unsigned claims_with_precedence_ = 0;
  uint64_t others_claimed_ = 0;
  uint64_t others_held_ = 0;
  std::atomic<uint64_t> refunded_{0};
};

} // namespace gov::group
