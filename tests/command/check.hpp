// cmocka for C++.
#pragma once

#include <csetjmp>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <string>

extern "C" {
#include <cmocka.h>
}
// The standard streams have a member of this name, and may be included later.
#undef fail

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

inline void check_contains(const std::string &text, const std::string &part, const char *file,
                           int line) {
  if (text.find(part) != std::string::npos)
    return;
  print_error("\"%s\" is not in: %s\n", part.c_str(), text.c_str());
  _fail(file, line);
}

// The groups of tests, one a file. Each gives its number of failures.
int run_number_tests();
int run_table_tests();
int run_trace_tests();
int run_cut_log_tests();
int run_mixed_log_tests();
int run_program_tests();
int run_plan_tests();
int run_replay_tests();
int run_verifier_tests();
