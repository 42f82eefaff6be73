// A round is one claim's appeal to the other members. It asks them one at a time, starting with the
// one that has the most to spare. One that is slow to answer is not given up on, but the next is
// asked as well, so a stopped member keeps nobody from the others' memory.
//
// The members go on working meanwhile, so one that had no idle pages may have some by the time that
// the last has answered. If any record has changed during such a pass, another follows. Busy
// members could also take the room each time before there is enough of it. So from its second pass
// on, the claim has precedence: the others hold back their own claims until its passes have ended.
//
// It belongs to the claim's thread, and never waits.
#pragma once

#include "group/call.hpp"
#include "group/member.hpp"

#include <map>

namespace gov::group {

class Round final : public Appeal {
public:
  explicit Round(std::shared_ptr<Member> member) : member_(std::move(member)) {}
  ~Round() override { set_precedence(false); }

  Step advance(Sacrifice sacrifice, uint64_t missing, uint64_t timeout_ns) override;
  void restart() override;

private:
  struct Asked {
    std::optional<Call> call; // until it is answered
    Sacrifice sacrifice = Sacrifice::idle_pages;
    uint64_t bytes = 0;
    uint64_t since_ns = 0;
    bool has_no_idle_pages = false;
    bool has_nothing_to_reclaim = false;
  };

  bool collect_answers();
  [[nodiscard]] bool has_call_younger_than(uint64_t age_ns, std::optional<Sacrifice> of) const;
  std::optional<Member::Other> next_to_ask(Sacrifice sacrifice);
  bool begin_another_pass();
  void set_precedence(bool has) noexcept;

  const std::shared_ptr<Member> member_;
  std::map<uint64_t, Asked> asked_;                    // by id
  uint64_t writes_seen_ = member_->writes_of_others(); // when this pass began
  unsigned passes_ = 1;
  unsigned gifts_ = 0;
  bool has_asked_all_ = false;
  bool has_hinted_ = false;
  bool has_precedence_ = false;
};

} // namespace gov::group
