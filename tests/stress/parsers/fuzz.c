/* libFuzzer's entry, for the target that the build names. */
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  TARGET((const char *)bytes, size);
  return 0;
}
