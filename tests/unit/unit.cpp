// The main() of every unit test program. An argument chooses the tests whose names contain it.
#include "unit.hpp"

#include <cstring>
#include <string>
#include <vector>

#include <csetjmp>
#include <cstdarg>
extern "C" {
#include <cmocka.h>
}

namespace gov::unit {
namespace {

struct Test {
  const char *name;
  void (*body)();
};

struct Failure {
  std::string text;
};

std::vector<Test> &all_tests() {
  static std::vector<Test> tests;
  return tests;
}

bool passes(const Test &test) {
  try {
    test.body();
    return true;
  } catch (const Failure &failure) {
    print_error("%s\n", failure.text.c_str());
  } catch (const Violation &violation) {
    print_error("a validator failed at %s\n", violation.text);
  } catch (...) {
    print_error("%s\n", current_error().message);
  }
  return false;
}

void run(void **test) { assert_true(passes(*static_cast<Test *>(*test))); }

} // namespace

void add_test(const char *name, void (*body)()) { all_tests().push_back({name, body}); }

void failed(const char *text) { throw Failure{text}; }

void check_equal(uint64_t actual, uint64_t expected, const char *text) {
  if (actual != expected)
    throw Failure{text + (" is " + std::to_string(actual)) + ", not " + std::to_string(expected)};
}

} // namespace gov::unit

int main(int argc, char **argv) {
  std::vector<CMUnitTest> chosen;
  for (auto &test : gov::unit::all_tests())
    if (argc < 2 || std::strstr(test.name, argv[1]))
      chosen.push_back({test.name, gov::unit::run, nullptr, nullptr, &test});
  if (chosen.empty())
    return 1;
  return _cmocka_run_group_tests("unit", chosen.data(), chosen.size(), nullptr, nullptr) ? 1 : 0;
}
