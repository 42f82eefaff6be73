/* The kernels on a GPU. The driver is loaded at run time, and compiles the PTX. */
#include "launch.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdlib.h>

extern const char encoder_ptx[];

/* clang-format off */
#define DRIVER_CALLS(X) \
  X(DeviceGet, 2000) \
  X(DevicePrimaryCtxRetain, 7000) \
  X(DevicePrimaryCtxRelease, 11000) \
  X(CtxPushCurrent, 4000) \
  X(CtxPopCurrent, 4000) \
  X(ModuleLoadData, 2000) \
  X(ModuleGetFunction, 2000) \
  X(ModuleUnload, 2000) \
  X(LaunchKernel, 4000)
/* clang-format on */

struct gpu {
#define DECLARE(name, version) PFN_cu##name##_v##version name;
  DRIVER_CALLS(DECLARE)
#undef DECLARE
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction kernels[kernel_count];
};

static gov_status check(CUresult result, const char *doing, gov_error *error) {
  if (result == CUDA_SUCCESS)
    return GOV_OK;
  refuse(error, GOV_ERROR_DRIVER, "%s gave CUDA error %d", doing, (int)result);
  if (error)
    error->native_code = (int32_t)result;
  return GOV_ERROR_DRIVER;
}

/* gov has loaded and initialised the driver, and never unloads it. Gives a missing call, or null.
 */
static const char *find_calls(struct gpu *gpu) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  PFN_cuGetProcAddress_v12000 look_up = NULL;
  if (driver)
    *(void **)&look_up = dlsym(driver, "cuGetProcAddress_v2");
  if (!look_up)
    return "cuGetProcAddress_v2";
#define FIND(name, version)                                                                        \
  look_up("cu" #name, (void **)&gpu->name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);      \
  if (!gpu->name)                                                                                  \
    return "cu" #name;
  DRIVER_CALLS(FIND)
#undef FIND
  return NULL;
}

/* Not in the model's enqueue: loading can wait for the device, which would break the capture. */
static CUresult load_kernels(struct gpu *gpu, uint32_t ordinal) {
  static const char *const names[kernel_count] = {[kernel_embed] = "encoder_embed",
                                                  [kernel_dense] = "encoder_dense",
                                                  [kernel_pool] = "encoder_pool"};
  CUresult result = gpu->DeviceGet(&gpu->device, (int)ordinal);
  if (result == CUDA_SUCCESS)
    result = gpu->DevicePrimaryCtxRetain(&gpu->context, gpu->device);
  if (result == CUDA_SUCCESS)
    result = gpu->CtxPushCurrent(gpu->context);
  if (result != CUDA_SUCCESS)
    return result;
  result = gpu->ModuleLoadData(&gpu->module, encoder_ptx);
  for (int kernel = 0; kernel < kernel_count && result == CUDA_SUCCESS; ++kernel)
    result = gpu->ModuleGetFunction(&gpu->kernels[kernel], gpu->module, names[kernel]);
  CUcontext popped = NULL;
  gpu->CtxPopCurrent(&popped);
  return result;
}

gov_status gpu_open(uint32_t ordinal, struct gpu **out, gov_error *error) {
  struct gpu *gpu = calloc(1, sizeof *gpu);
  if (!gpu)
    return refuse(error, GOV_ERROR_OUT_OF_HOST_MEMORY, "no memory for the driver's calls");
  const char *missing = find_calls(gpu);
  const gov_status status =
      missing ? refuse(error, GOV_ERROR_NO_DRIVER, "the driver has no %s", missing)
              : check(load_kernels(gpu, ordinal), "loading the kernels", error);
  if (status == GOV_OK)
    *out = gpu;
  else
    gpu_close(gpu);
  return status;
}

gov_status gpu_launch(const struct gpu *gpu, gov_stream *stream, struct launch *launch,
                      gov_error *error) {
  void *arguments[] = {&launch->step};
  return check(gpu->LaunchKernel(gpu->kernels[launch->kernel], launch->blocks, 1, 1,
                                 encoder_block_threads, 1, 1, 0,
                                 (CUstream)gov_stream_native(stream), arguments, NULL),
               "cuLaunchKernel", error);
}

void gpu_close(struct gpu *gpu) {
  if (gpu->module && gpu->CtxPushCurrent(gpu->context) == CUDA_SUCCESS) {
    CUcontext popped = NULL;
    gpu->ModuleUnload(gpu->module);
    gpu->CtxPopCurrent(&popped);
  }
  if (gpu->context)
    gpu->DevicePrimaryCtxRelease(gpu->device);
  free(gpu);
}
