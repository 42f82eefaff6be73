/* Usage: test-parsers TARGET FOLDER. Gives a target each seed in the folder, and the same seeded
 * mutations of them each time. A seed must be taken, unless its name starts with "bad". */
#include "targets.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const struct {
  const char *name;
  bool (*attempt)(const char *, size_t);
  unsigned rounds;
} targets[] = {{"trace", try_trace, 600},
               {"plan", try_plan, 3000},
               {"report", try_report, 1500},
               {"settings", try_settings, 20000}};

static const char *const words[] = {"0",
                                    "1",
                                    "-1",
                                    "1e30",
                                    "0x",
                                    "4294967296",
                                    "1152921504606846976",
                                    "18446744073709551615",
                                    "18446744073709551616",
                                    ",",
                                    ";",
                                    "\t",
                                    "\"",
                                    "'",
                                    "\n",
                                    "\r",
                                    " ",
                                    ".",
                                    "=",
                                    "%",
                                    "[",
                                    "}",
                                    "null",
                                    "\xff",
                                    "\xc2\xa0",
                                    "\x1b",
                                    "<script>"};

struct input {
  char bytes[1 << 14];
  size_t size;
};

static struct input input;

static size_t below(size_t bound) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (size_t)(state >> 33) % bound;
}

static void splice(size_t at, size_t removed, const char *added, size_t count) {
  if (input.size - removed + count > sizeof input.bytes)
    return;
  memmove(input.bytes + at + count, input.bytes + at + removed, input.size - at - removed);
  memcpy(input.bytes + at, added, count);
  input.size = input.size - removed + count;
}

static bool is_digit_at(size_t at) {
  return at < input.size && input.bytes[at] >= '0' && input.bytes[at] <= '9';
}

/* Half of them replace a number, which often leaves a file that parses. */
static void mutate(const struct input *seed) {
  size_t at = below(input.size + 1);
  size_t span = below(input.size - at + 1) % 16;
  const size_t from = below(seed->size + 1);
  const char byte = (char)below(256);
  const char *word = words[below(COUNT(words))];
  switch (below(8)) {
  case 0:
    splice(at, span, "", 0);
    break;
  case 1:
    splice(at, span != 0, &byte, 1);
    break;
  case 2:
    splice(at, 0, seed->bytes + from, below(seed->size - from + 1) % 64);
    break;
  case 3:
    splice(at, 0, word, strlen(word));
    break;
  default:
    while (at < input.size && !is_digit_at(at))
      ++at;
    for (span = 0; is_digit_at(at + span);)
      ++span;
    word = words[below(9)];
    splice(at, span, word, strlen(word));
  }
}

static void show_input(int signal_number) {
  static const char heading[] = "The input was:\n";
  _exit(write(STDERR_FILENO, heading, sizeof heading - 1) < 0 ||
                write(STDERR_FILENO, input.bytes, input.size) < 0
            ? 1
            : 128 + signal_number);
}

static void require(bool condition, const char *subject, const char *complaint) {
  if (condition)
    return;
  (void)fprintf(stderr, "%s %s\n", subject, complaint);
  exit(1);
}

static void read_seed(const char *path, struct input *seed) {
  FILE *file = fopen(path, "re");
  if (!file) {
    perror(path);
    exit(1);
  }
  seed->size = fread(seed->bytes, 1, sizeof seed->bytes, file);
  require(fclose(file) == 0 && seed->size < sizeof seed->bytes, path, "is too long");
}

int main(int argc, char **argv) {
  require(argc == 3 && chdir(argv[2]) == 0, argv[0], "takes a target and the folder of its seeds");
  size_t t = 0;
  while (strcmp(targets[t].name, argv[1]) != 0)
    require(++t < COUNT(targets), argv[1], "is not a target");
  glob_t paths;
  require(glob("*", 0, NULL, &paths) == 0, argv[2], "has no seeds");
  (void)signal(SIGABRT, show_input);
  unsigned taken = 0;
  unsigned tried = 0;
  for (size_t i = 0; i < paths.gl_pathc; ++i) {
    static struct input seed;
    const char *name = paths.gl_pathv[i];
    const bool good = strncmp(name, "bad", 3) != 0;
    read_seed(name, &seed);
    input = seed;
    require(targets[t].attempt(input.bytes, input.size) == good, name,
            good ? "was refused" : "was taken");
    for (size_t round = 0; round < targets[t].rounds / paths.gl_pathc; ++round, ++tried) {
      input = seed;
      for (size_t count = 1 + below(3); count != 0; --count)
        mutate(&seed);
      taken += targets[t].attempt(input.bytes, input.size);
    }
  }
  globfree(&paths);
  printf("%u of %u mutations were taken\n", taken, tried);
  require(taken != 0 && taken != tried, argv[1], "must take some mutations and refuse others");
  return 0;
}
