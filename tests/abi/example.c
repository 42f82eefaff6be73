/* Runs examples/dlopen.c. */
#include "harness.h"

#include <stdio.h>
#include <sys/wait.h>

static void expect(const char *library, int status, const char *words) {
  char command[4096];
  char output[2048] = "";
  (void)snprintf(command, sizeof command, "'%s' %s '%s' 2>&1", GOV_EXAMPLE,
                 running_on(HOST) ? "host" : "cuda", library);
  FILE *pipe = popen(command, "r"); /* NOLINT(bugprone-command-processor): a fixed command */
  CHECK(pipe != NULL);
  output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
  const int ended = pclose(pipe);
  if (!WIFEXITED(ended) || WEXITSTATUS(ended) != status || !strstr(output, words))
    failed(__FILE__, __LINE__, "it ended with %#x and printed:\n%s", ended, output);
}

TEST(ANYWHERE, the_dlopen_example_injects_an_allocator) {
  expect(GOV_LIBRARY, 0, "read back: loaded\nthe allocator served 1 and took back 1\n");
}

TEST(HOST, the_dlopen_example_names_a_missing_library) {
  expect(GOV_LIBRARY ".missing", 1, GOV_LIBRARY ".missing: ");
}

TEST(HOST, the_dlopen_example_refuses_another_major_version) {
  expect(GOV_NEXT_MAJOR, 1, "which does not serve a program built for");
}
