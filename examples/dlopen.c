/* A host that links nothing of gov: it loads the library, checks its version, and injects an
 * allocator. The headers give it only types and constants.
 * Usage: dlopen [cuda|host] [LIBRARY] */
#include <gov/gov.h>

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLS(X)                                                                                   \
  X(provider_create)                                                                               \
  X(provider_set_allocator)                                                                        \
  X(provider_compute_stream)                                                                       \
  X(provider_allocate)                                                                             \
  X(provider_deallocate)                                                                           \
  X(provider_close)                                                                                \
  X(provider_release)                                                                              \
  X(stream_upload)                                                                                 \
  X(stream_download)                                                                               \
  X(stream_synchronize)

static struct {
#define DECLARE(name) __typeof__(gov_##name) *(name);
  CALLS(DECLARE)
} gov;

static gov_error error;

_Noreturn static void quit(const char *why) {
  (void)fprintf(stderr, "%s\n", why);
  exit(1);
}

static void check(gov_status status) {
  if (status != GOV_OK)
    quit(error.message);
}

static void *open_library(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    quit(dlerror());
  return library;
}

static void *find(void *library, const char *name) {
  void *address = dlsym(library, name);
  if (!address)
    quit(dlerror());
  return address;
}

static void *load_gov(const char *path) {
  void *library = open_library(path);
  /* The version comes first: in another major version the same names may mean something else. */
  uint32_t (*abi_version)(void) = NULL;
  *(void **)&abi_version = find(library, "gov_abi_version");
  const uint32_t version = abi_version();
  if (version >> 16U != GOV_ABI_MAJOR || version < GOV_ABI_VERSION) {
    (void)fprintf(stderr, "%s has ABI %u.%u, which does not serve a program built for %u.%u\n",
                  path, version >> 16U, version & 0xffffU, GOV_ABI_MAJOR, GOV_ABI_MINOR);
    exit(1);
  }
  printf("loaded ABI %u.%u\n", version >> 16U, version & 0xffffU);
#define LOAD(name) *(void **)&gov.name = find(library, "gov_" #name);
  CALLS(LOAD)
  return library;
}

/* The allocator: cuMemAlloc on a GPU, and aligned_alloc on the host device. */
struct eager {
  gov_device device;
  int (*cuda_alloc)(gov_address *, size_t);
  int (*cuda_free)(gov_address);
  atomic_int served, taken_back;
};

static gov_status eager_allocate(void *self, size_t bytes, size_t align, gov_address *out,
                                 gov_error *failure) {
  struct eager *eager = self;
  if (align > 256) {
    (void)snprintf(failure->message, sizeof failure->message, "alignment %zu is over 256", align);
    return GOV_ERROR_INVALID_ARGUMENT;
  }
  const size_t size = bytes / 256 * 256 + 256;
  if (eager->cuda_alloc)
    failure->native_code = eager->cuda_alloc(out, size);
  else
    *out = (uintptr_t)aligned_alloc(256, size);
  if (failure->native_code != 0 || *out == 0)
    return GOV_ERROR_OUT_OF_MEMORY;
  ++eager->served;
  return GOV_OK;
}

static gov_status eager_deallocate(void *self, gov_address address, size_t bytes, size_t align,
                                   gov_error *failure) {
  struct eager *eager = self;
  (void)bytes, (void)align;
  if (eager->cuda_free)
    failure->native_code = eager->cuda_free(address);
  else
    free((void *)(uintptr_t)address);
  ++eager->taken_back;
  return failure->native_code == 0 ? GOV_OK : GOV_ERROR_DRIVER;
}

static void eager_device(void *self, gov_device *out) { *out = ((struct eager *)self)->device; }

static void inject(gov_provider *provider, struct eager *eager) {
  const gov_allocator_vtable vtable = {sizeof vtable, .allocate = eager_allocate,
                                       .deallocate = eager_deallocate, .device = eager_device};
  if (eager->device.kind == GOV_DEVICE_CUDA) {
    void *driver = open_library("libcuda.so.1");
    *(void **)&eager->cuda_alloc = find(driver, "cuMemAlloc_v2");
    *(void **)&eager->cuda_free = find(driver, "cuMemFree_v2");
  }
  check(gov.provider_set_allocator(provider, &vtable, eager, &error));
}

int main(int argc, char **argv) {
  const int on_host = argc > 1 && strcmp(argv[1], "host") == 0;
  if (argc > 3 || (argc > 1 && !on_host && strcmp(argv[1], "cuda") != 0)) {
    (void)fputs("usage: dlopen [cuda|host] [LIBRARY]\n", stderr);
    return 2;
  }
  void *library = load_gov(argc > 2 ? argv[2] : "libgov.so.1");

  static struct eager eager;
  eager.device.kind = on_host ? GOV_DEVICE_HOST : GOV_DEVICE_CUDA;
  const gov_provider_options options = {sizeof options, .device = eager.device};
  gov_provider *provider = NULL;
  check(gov.provider_create(&options, &provider, &error));
  inject(provider, &eager);

  gov_stream *stream = gov.provider_compute_stream(provider);
  gov_buffer buffer;
  char text[7] = "";
  check(gov.provider_allocate(provider, 1000, 256, stream, 0, &buffer, &error));
  check(gov.stream_upload(stream, &buffer, 0, "loaded", 6, &error));
  check(gov.stream_download(stream, text, &buffer, 0, 6, &error));
  check(gov.provider_deallocate(provider, &buffer, stream, &error));
  check(gov.stream_synchronize(stream, &error));
  printf("read back: %s\n", text);

  /* After the close gov calls the allocator no more, so a plug-in could now be unloaded. */
  check(gov.provider_close(provider, 0, GOV_FOREVER, &error));
  gov.provider_release(provider);
  printf("the allocator served %d and took back %d\n", eager.served, eager.taken_back);
  return dlclose(library);
}
