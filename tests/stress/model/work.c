#include "work.h"

#include <pthread.h>
#include <time.h>

extern const char probe_ptx[];

static CUfunction probe_kernel, gate_kernel;
static pthread_mutex_t gates_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t gate_raised = PTHREAD_COND_INITIALIZER;

unsigned long long *prepare_work(void) {
  static unsigned long long plain[SHARED_WORDS];
  static void *pinned;
  if (running_on(HOST))
    return plain;
  if (!pinned) {
    CUmodule module = NULL;
    push_context(0);
    CU(ModuleLoadData(&module, probe_ptx));
    CU(ModuleGetFunction(&probe_kernel, module, "stress_probe"));
    if (running_on(CUDA))
      CU(ModuleGetFunction(&gate_kernel, module, "stress_gate"));
    CU(MemHostAlloc(&pinned, sizeof plain, 0));
    memset(pinned, 0, sizeof plain);
  }
  return pinned;
}

static void launch_host(gov_stream *stream, void (*run)(void *), const void *argument,
                        size_t bytes) {
  void *copy = malloc(bytes);
  CHECK(copy != NULL);
  OK(gov_stream_launch_host(stream, run, memcpy(copy, argument, bytes), &error));
}

static void run_probe(void *probe) {
  probe_run(probe, 0, 1);
  free(probe);
}

void queue_probe(gov_stream *stream, struct probe probe) {
  if (running_on(HOST)) {
    launch_host(stream, run_probe, &probe, sizeof probe);
    return;
  }
  const unsigned threads = probe.progress ? 1 : 256;
  const unsigned blocks = probe.progress || probe.bytes / probe.stride < 4096 ? 1 : 32;
  void *arguments[] = {&probe};
  CU(LaunchKernel(probe_kernel, blocks, 1, 1, threads, 1, 1, 0, raw(stream), arguments, NULL));
}

struct gate {
  const unsigned long long *word;
  unsigned long long ticket;
};

static void wait_at_gate(void *argument) {
  const struct gate *gate = argument;
  const struct timespec give_up = {time(NULL) + 120, 0};
  pthread_mutex_lock(&gates_mutex);
  while (read_word(gate->word) < gate->ticket)
    if (pthread_cond_timedwait(&gate_raised, &gates_mutex, &give_up) != 0)
      failed(__FILE__, __LINE__, "a gate was never opened: some call waits for a gated stream");
  pthread_mutex_unlock(&gates_mutex);
  free(argument);
}

/* NVIDIA's driver may run host functions one at a time, so there a kernel waits. */
void queue_gate(gov_stream *stream, const unsigned long long *word, uint64_t ticket) {
  struct gate gate = {word, ticket};
  void *arguments[] = {&gate.word, &gate.ticket};
  if (running_on(CUDA))
    CU(LaunchKernel(gate_kernel, 1, 1, 1, 1, 1, 1, 0, raw(stream), arguments, NULL));
  else
    launch_host(stream, wait_at_gate, &gate, sizeof gate);
}

void raise_gate(unsigned long long *word, uint64_t ticket) {
  pthread_mutex_lock(&gates_mutex);
  __atomic_store_n(word, ticket, __ATOMIC_RELEASE);
  pthread_cond_broadcast(&gate_raised);
  pthread_mutex_unlock(&gates_mutex);
}

uint64_t setting(const char *name, uint64_t otherwise) {
  const char *text = getenv(name);
  char *end = NULL;
  const uint64_t value = text ? strtoull(text, &end, 0) : otherwise;
  if (text && (end == text || *end != '\0'))
    failed(__FILE__, __LINE__, "%s is `%s`, not a number", name, text);
  return value;
}
