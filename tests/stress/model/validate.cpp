// Runs the validators, with the provider's own thread locked out.
#include "validate.h"

#include "valid/ledgers.hpp"
#include "valid/order.hpp"
#include "valid/pages.hpp"
#include "valid/placement.hpp"
#include "valid/splices.hpp"

namespace gov::valid {
namespace {

void check(Provider &provider, live expected) {
  const std::scoped_lock regions(provider.regions_.mutex_);
  each_lane(provider, check_timeline);
  const std::scoped_lock queue(provider.queue_.mutex_);
  const std::scoped_lock growth(provider.arena_.growth_mutex_);
  each_lane(provider, [](Lane &lane) { lane.lock.lock(); });
  const AtScopeEnd unlock([&] { each_lane(provider, [](Lane &lane) { lane.lock.unlock(); }); });

  Census census;
  check_placement(provider, census);
  check_splices(provider.arena_, census);
  check_queue(provider.queue_, census);
  const Tally live = check_ledgers(provider, census);
  REQUIRE(live.bytes == expected.bytes && live.buffers == expected.buffers);
  check_pages(provider);
  check_budgets(provider);
  census.check();
}

} // namespace
} // namespace gov::valid

const char *find_fault(gov_provider *provider, live expected) {
  try {
    gov::valid::check(*static_cast<gov::Provider *>(provider), expected);
    return nullptr;
  } catch (const gov::valid::Fault &fault) {
    return fault.text;
  }
}

int has_second_addresses(gov_provider *provider) {
  return gov::valid::has_second_addresses(static_cast<gov::Provider *>(provider)->arena_) ? 1 : 0;
}

void set_move_time(gov_provider *provider, int has_time) {
  gov::valid::set_move_time(static_cast<gov::Provider *>(provider)->arena_, has_time != 0);
}
