/* Each gives any bytes to a parser, and says whether it took them. It aborts unless a refusal is of
 * the documented kind, and what is taken can be used. */
#ifndef GOV_TESTS_PARSER_TARGETS_H
#define GOV_TESTS_PARSER_TARGETS_H

#include <gov/types.h>

#include <stdbool.h>

GOV_BEGIN_DECLS

bool try_trace(const char *bytes, size_t size);
bool try_plan(const char *bytes, size_t size);
bool try_report(const char *bytes, size_t size);
bool try_settings(const char *bytes, size_t size);

GOV_END_DECLS

#endif
