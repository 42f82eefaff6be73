/* Reads what gov writes. */
#ifndef GOV_TESTS_GOVERNOR_READERS_H
#define GOV_TESTS_GOVERNOR_READERS_H

#include <gov/types.h>

GOV_BEGIN_DECLS

/* 0 unless the text is strict JSON in valid UTF-8. The others read what was last loaded. */
int json_load(const char *text);
/* By JSON pointer. What is absent, or of another type, is UINT64_MAX or "(absent)". */
uint64_t json_number(const char *pointer);
const char *json_text(const char *pointer);
uint64_t json_length(const char *pointer);

struct trace_summary {
  uint64_t allocations; /* UINT64_MAX if `gov replay` could not read it */
  uint64_t peak_live_bytes;
};
void summarise_trace(const char *path, struct trace_summary *out);

GOV_END_DECLS

#endif
