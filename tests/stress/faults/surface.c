/* Keeps the scenarios in step with the headers. */
#include "step.h"

#include <glob.h>
#include <stdio.h>

static const char *calls[1024];
static size_t call_count;

static bool is_a_step(const char *function) {
  const size_t length = strlen(function);
  for (size_t i = 0; i < call_count; ++i)
    if (strncmp(calls[i], function, length) == 0 && strchr("(", calls[i][length]))
      return true;
  return false;
}

/* Counts the functions that a header declares, and names those that no step called. */
static void check_header(const char *path, unsigned *declared, unsigned *missing) {
  static char text[1 << 16];
  FILE *file = fopen(path, "re");
  CHECK(file != NULL);
  const size_t length = fread(text, 1, sizeof text, file);
  CHECK(fclose(file) == 0 && length < sizeof text);
  text[length] = '\0';
  for (char *at = text; (at = strstr(at, "\nGOV_API ")); ++*declared) {
    char *end = strchr(at, '(');
    CHECK(end != NULL);
    *end = '\0';
    const char *name = end;
    while (!strchr(" *\n", name[-1]))
      --name;
    if (!is_a_step(name)) {
      (void)fprintf(stderr, "%s is a step of no scenario\n", name);
      ++*missing;
    }
    at = end + 1;
  }
}

TEST(FAKE | ALONE, every_public_function_is_a_step_of_some_scenario) {
  struct run *run = make_run();
  for (const struct scenario *each = scenarios; each; each = each->next) {
    *run = (struct run){0};
    CHECK(in_child(run_scenario, each, run) && call_count + run->steps <= COUNT(calls));
    for (unsigned i = 0; i < run->steps; ++i)
      calls[call_count++] = run->log[i].call;
  }
  glob_t headers;
  unsigned declared = 0;
  unsigned missing = 0;
  EQUAL(glob(GOV_HEADERS "/*.h", 0, NULL, &headers), 0);
  for (size_t i = 0; i < headers.gl_pathc; ++i)
    check_header(headers.gl_pathv[i], &declared, &missing);
  globfree(&headers);
  CHECK(declared != 0);
  EQUAL(missing, 0);
}
