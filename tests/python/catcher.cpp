// Calls a hook as PyTorch does: with something above it to catch an exception, which ctypes lacks.
#include <cstdint>
#include <cstdio>
#include <exception>

using Hook = uint64_t (*)(uint64_t, uint64_t, uint64_t);

// `message` stays as it is unless the hook throws.
extern "C" uint64_t call_hook(Hook hook, uint64_t first, uint64_t second, uint64_t third,
                              char *message, size_t size) {
  try {
    return hook(first, second, third);
  } catch (const std::exception &error) {
    (void)std::snprintf(message, size, "%s", error.what());
    return 0;
  }
}
