// How a unit test is declared, and how it states what it expects. unit.cpp runs them with cmocka.
//
// cmocka's own assertions jump out of a test past its destructors, which would leave locks held for
// the next test. These throw instead, so use them only where an exception can reach the test.
#pragma once

#include "base/check.hpp"
#include "base/error.hpp"

#include <cstdint>

namespace gov::unit {

void add_test(const char *name, void (*body)());

[[noreturn]] void failed(const char *text);
void check_equal(uint64_t actual, uint64_t expected, const char *text);

// The status that an action fails with, or GOV_OK.
template <class Action>
gov_status status_of(Action action) {
  try {
    action();
    return GOV_OK;
  } catch (const Error &error) {
    return error.status;
  }
}

// Whether a validator finds nothing wrong.
template <class Validate>
bool is_valid(Validate validate) {
  try {
    validate();
    return true;
  } catch (const Violation &) {
    return false;
  }
}

} // namespace gov::unit

#define TEST(name)                                                                                 \
  void name();                                                                                     \
  [[gnu::constructor]] void add_##name() { gov::unit::add_test(#name, name); }                     \
  void name()

#define CHECK(...) ((__VA_ARGS__) ? void() : gov::unit::failed(GOV_PLACE(__LINE__) #__VA_ARGS__))
#define EQUAL(actual, expected)                                                                    \
  gov::unit::check_equal(actual, expected, GOV_PLACE(__LINE__) #actual)
