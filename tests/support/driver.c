#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>

static struct driver calls;

static void *symbol(const char *name) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  CHECK(library != NULL);
  void *found = dlsym(library, name);
  CHECK(found != NULL);
  return found;
}

static void load(void) {
  PFN_cuGetProcAddress_v12000 look_up = NULL;
  *(void **)&look_up = symbol("cuGetProcAddress_v2");
#define LOAD(name, version)                                                                        \
  EQUAL(                                                                                           \
      look_up("cu" #name, (void **)&calls.name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL), \
      CUDA_SUCCESS);                                                                               \
  CHECK(calls.name != NULL);
  TEST_DRIVER_CALLS(LOAD)
#undef LOAD
  EQUAL(calls.Init(0), CUDA_SUCCESS);
}

const struct driver *cu(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return &calls;
}

const struct fake_control *fake(void) {
  const struct fake_control *(*control)(void) = NULL;
  *(void **)&control = symbol("fake_cuda_control");
  return control();
}

CUcontext push_context(int device) {
  CUcontext context = NULL;
  CU(DevicePrimaryCtxRetain(&context, device));
  CU(CtxPushCurrent(context));
  return context;
}

void pop_context(void) {
  CUcontext context = NULL;
  CU(CtxPopCurrent(&context));
}

static void pop_after_test(void *unused) {
  (void)unused;
  pop_context();
}

CUcontext use_context(void) {
  CUcontext context = push_context(0);
  after_test(pop_after_test, NULL);
  return context;
}

static void destroy_context(void *context) { CU(CtxDestroy(context)); }

CUcontext use_second_context(void) {
  CUcontext context = NULL;
  CU(CtxCreate(&context, 0, 0));
  after_test(destroy_context, context);
  return context;
}

CUcontext current_context(void) {
  CUcontext context = NULL;
  CU(CtxGetCurrent(&context));
  return context;
}

CUstream raw(const gov_stream *stream) { return (CUstream)gov_stream_native(stream); }

static void destroy_after_test(void *stream) { cu()->StreamDestroy(stream); }

CUstream make_raw_stream(void) {
  CUstream stream = NULL;
  CU(StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  after_test(destroy_after_test, stream);
  return stream;
}

void destroy_raw_stream(CUstream stream) {
  cancel_after_test(stream);
  CU(StreamDestroy(stream));
}

CUgraphExec end_capture(CUstream stream) {
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  CU(StreamEndCapture(stream, &graph));
  CU(GraphInstantiateWithFlags(&executable, graph, 0));
  CU(GraphDestroy(graph));
  return executable;
}

void launch_fault(CUstream stream) {
  static const char source[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                               ".visible .entry fault() { trap; ret; }\n";
  CUmodule module = NULL;
  CUfunction kernel = NULL;
  CU(ModuleLoadData(&module, source));
  CU(ModuleGetFunction(&kernel, module, "fault"));
  CU(LaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}
