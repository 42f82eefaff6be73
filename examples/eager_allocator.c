/* Injects an eager allocator: cuMemAlloc on a GPU, and aligned_alloc on the host device.
 * Usage: eager_allocator [cuda|host] */
#include <gov/gov.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The driver is looked up at run time, so that this builds with no CUDA Toolkit. gov makes the
 * device's context current around each callback. */
struct eager {
  gov_device device;
  int (*cuda_alloc)(gov_address *, size_t);
  int (*cuda_free)(gov_address);
};

static gov_status eager_allocate(void *self, size_t bytes, size_t align, gov_address *out,
                                 gov_error *error) {
  const struct eager *eager = self;
  if (align == 0 || align > 256 || (align & (align - 1)) != 0) {
    (void)snprintf(error->message, sizeof error->message,
                   "alignment %zu is not a power of two up to 256", align);
    return GOV_ERROR_INVALID_ARGUMENT;
  }
  const size_t size = bytes == 0 ? 256 : (bytes + 255) / 256 * 256; /* cuMemAlloc refuses 0 */
  if (eager->cuda_alloc)
    error->native_code = eager->cuda_alloc(out, size);
  else
    *out = (uintptr_t)aligned_alloc(256, size);
  if (error->native_code == 0 && *out != 0)
    return GOV_OK;
  (void)snprintf(error->message, sizeof error->message, "no memory for %zu bytes", bytes);
  return GOV_ERROR_OUT_OF_MEMORY;
}

static gov_status eager_deallocate(void *self, gov_address address, size_t bytes, size_t align,
                                   gov_error *error) {
  const struct eager *eager = self;
  printf("the allocator takes back %zu bytes aligned to %zu\n", bytes, align);
  if (eager->cuda_free)
    error->native_code = eager->cuda_free(address);
  else
    free((void *)(uintptr_t)address);
  return error->native_code == 0 ? GOV_OK : GOV_ERROR_DRIVER;
}

static void eager_device(void *self, gov_device *out) { *out = ((struct eager *)self)->device; }

static const gov_allocator_vtable eager_vtable = {sizeof eager_vtable, .allocate = eager_allocate,
                                                  .deallocate = eager_deallocate,
                                                  .device = eager_device};

static gov_error error;

static void check(gov_status status) {
  if (status != GOV_OK) {
    (void)fprintf(stderr, "%s: %s\n", gov_status_name(status), error.message);
    exit(1);
  }
}

int main(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "cuda";
  const int on_host = strcmp(name, "host") == 0;
  if (!on_host && strcmp(name, "cuda") != 0) {
    (void)fputs("usage: eager_allocator [cuda|host]\n", stderr);
    return 2;
  }
  static struct eager eager;
  eager.device.kind = on_host ? GOV_DEVICE_HOST : GOV_DEVICE_CUDA;
  const gov_provider_options options = {sizeof options, .device = eager.device};
  gov_provider *provider = NULL;
  check(gov_provider_create(&options, &provider, &error));
  if (!on_host) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW); /* gov has loaded it already */
    *(void **)&eager.cuda_alloc = dlsym(driver, "cuMemAlloc_v2");
    *(void **)&eager.cuda_free = dlsym(driver, "cuMemFree_v2");
  }
  check(gov_provider_set_allocator(provider, &eager_vtable, &eager, &error));
  printf("injected on %s; commits on demand: %d\n", name, gov_provider_commits_on_demand(provider));

  gov_stream *stream = gov_provider_compute_stream(provider);
  gov_buffer buffer;
  char text[6] = "";
  check(gov_provider_allocate(provider, 1000, 64, stream, 0, &buffer, &error));
  check(gov_stream_upload(stream, &buffer, 0, "eager", 5, &error));
  check(gov_stream_download(stream, text, &buffer, 0, 5, &error));
  check(gov_provider_deallocate(provider, &buffer, NULL, &error));
  check(gov_provider_wait_idle(provider, GOV_FOREVER, &error));
  printf("read back: %s\n", text);

  if (gov_provider_allocate(provider, 1000, 4096, stream, 0, &buffer, &error) != GOV_OK)
    printf("refused: %s\n", error.message);
  gov_provider_release(provider);
  return 0;
}
