#include "loader.h"

#include <dlfcn.h>

static void *library;
static unsigned loads;

void load_gov(void) {
  void *loaded = dlopen(GOV_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (!loaded)
    failed(__FILE__, __LINE__, "%s", dlerror());
  if (loads++ == 0)
    library = loaded;
}

void unload_gov(void) {
  CHECK(loads-- > 0);
  EQUAL(dlclose(library), 0);
}

bool is_loaded(const char *path) {
  void *found = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  return found && dlclose(found) == 0;
}

void (*find_function(const char *name))(void) {
  void (*function)(void) = NULL;
  CHECK(loads > 0);
  *(void **)&function = dlsym(library, name);
  CHECK(function != NULL);
  return function;
}

/* The harness calls these two. */

gov_status gov_device_count(uint32_t kind, uint32_t *out, gov_error *failure) {
  load_gov();
  return GOV(device_count)(kind, out, failure);
}

const char *gov_status_name(gov_status status) {
  load_gov();
  return GOV(status_name)(status);
}
