// Invariants, written down as code. Nothing here has state, so any thread may use it.
//
// GOV_CHECK states what must hold at one place. Only builds with GOV_CHECKS evaluate it, which are
// the debug and sanitized ones, and a failure ends the process there.
//
// GOV_REQUIRE is for validators: the validate() methods that walk a whole structure while it is at
// rest. They exist in every build, and throw a Violation.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace gov {

#ifdef GOV_CHECKS
inline constexpr bool checks_enabled = true;
#else
inline constexpr bool checks_enabled = false;
#endif

struct Violation {
  const char *text;
};

[[noreturn, gnu::cold]] inline void check_failed(const char *text) {
  (void)std::fprintf(stderr, "gov: a check failed at %s\n", text);
  std::abort();
}

} // namespace gov

#define GOV_QUOTE(text) #text
#define GOV_PLACE(line) __FILE__ ":" GOV_QUOTE(line) ": "
#define GOV_CHECK(...)                                                                             \
  (!gov::checks_enabled || (__VA_ARGS__) ? void()                                                  \
                                         : gov::check_failed(GOV_PLACE(__LINE__) #__VA_ARGS__))
#define GOV_REQUIRE(...)                                                                           \
  ((__VA_ARGS__) ? void() : throw gov::Violation{GOV_PLACE(__LINE__) #__VA_ARGS__})
