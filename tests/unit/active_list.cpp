// ActiveList: which items a walk sees, and when an item is used again.
#include "base/lists.hpp"
#include "unit.hpp"

#include <vector>

namespace gov::unit {
namespace {

struct Item : Immovable {
  explicit Item(int &count) : alive(count) { ++alive; }
  ~Item() { --alive; }

  int &alive;
  int name = 0;
  Peekable<Item *> next_active;
  Item *link = nullptr;
};

struct Items {
  Item &add(int name) {
    return list.activate([&](Item &item) { item.name = name; }, alive);
  }
  void retire(int name) {
    list.retire_if([&](const Item &item) { return item.name == name; });
  }
  [[nodiscard]] std::vector<int> walk() const {
    std::vector<int> names;
    for (const Item &item : list)
      names.push_back(item.name);
    return names;
  }

  int alive = 0;
  ActiveList<Item> list;
};

TEST(a_walk_sees_only_the_active_items_newest_first) {
  Items items;
  for (const int name : {1, 2, 3, 4, 5})
    items.add(name);
  for (const int name : {1, 3, 5})
    items.retire(name);
  CHECK(items.walk() == std::vector{4, 2});
  EQUAL(items.list.size(), 2);
}

TEST(a_retired_item_is_used_again_before_a_new_one_is_made) {
  Items items;
  const Item &first = items.add(1);
  items.retire(1);
  CHECK(items.list.has_spare());
  CHECK(&items.add(2) == &first);
  CHECK(items.alive == 1 && !items.list.has_spare());
}

TEST(an_item_whose_preparation_fails_stays_spare) {
  Items items;
  const auto refuse = [](Item &) { fail(GOV_ERROR_DRIVER, "refused"); };
  EQUAL(status_of([&] { items.list.activate(refuse, items.alive); }), GOV_ERROR_DRIVER);
  CHECK(items.walk().empty() && items.list.size() == 0);
  items.add(1);
  EQUAL(items.alive, 1);
}

TEST(a_walk_that_stands_on_a_retired_item_misses_none_that_stay_active) {
  for (const bool is_used_again : {false, true}) {
    Items items;
    for (const int name : {1, 2, 3})
      items.add(name);
    std::vector<int> seen;
    for (const Item &item : items.list) {
      seen.push_back(item.name);
      if (item.name != 2)
        continue;
      items.retire(2);
      if (is_used_again)
        items.add(4);
    }
    CHECK(seen == (is_used_again ? std::vector{3, 2, 3, 1} : std::vector{3, 2, 1}));
  }
}

TEST(items_are_deleted_with_the_list_and_no_sooner) {
  int alive = 0;
  {
    ActiveList<Item> list;
    for (const int name : {1, 2})
      list.activate([&](Item &item) { item.name = name; }, alive);
    list.retire_if([](const Item &item) { return item.name == 1; });
    EQUAL(alive, 2);
  }
  EQUAL(alive, 0);
}

} // namespace
} // namespace gov::unit
