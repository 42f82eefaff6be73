// Package driver gives the tests the few CUDA calls that stand for another runtime's, and the
// controls of gov's fake driver. A call that fails panics.
package driver

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

static void *symbol(const char *name) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  return library ? dlsym(library, name) : NULL;
}

// On x86-64 a function ignores the integer arguments that it does not take.
static int invoke(const char *name, int version, uintptr_t a, uintptr_t b, uintptr_t c) {
  int (*look_up)(const char *, void **, int, uint64_t, int *) = symbol("cuGetProcAddress_v2");
  int (*function)(uintptr_t, uintptr_t, uintptr_t) = NULL;
  const int result = look_up(name, (void **)&function, version, 1, NULL);
  return result ? result : function ? function(a, b, c) : -1;
}

struct fake_control {
  void *settings;
  void (*fail_call)(const char *function, uint64_t nth, int result);
  uint64_t (*calls)(const char *function);
};

static const struct fake_control *fake(void) {
  const struct fake_control *(*control)(void) = symbol("fake_cuda_control");
  return control ? control() : NULL;
}

static void fail_call(const char *name, uint64_t nth, int result) { fake()->fail_call(name, nth, result); }
static uint64_t calls(const char *name) { return fake()->calls(*name ? name : NULL); }
*/
import "C"

import (
	"fmt"
	"runtime"
	"unsafe"
)

//go:uintptrescapes
func invoke(name string, version C.int, a, b, c uintptr) {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	if result := C.invoke(text, version, C.uintptr_t(a), C.uintptr_t(b), C.uintptr_t(c)); result != 0 {
		panic(fmt.Sprintf("%s gave %d", name, result))
	}
}

// CurrentContext gives the thread's context, or 0.
func CurrentContext() (context uintptr) {
	invoke("cuCtxGetCurrent", 4000, uintptr(unsafe.Pointer(&context)), 0, 0)
	return context
}

// InContext runs body on one thread, with device 0's primary context current.
func InContext(body func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var context uintptr
	invoke("cuDevicePrimaryCtxRetain", 7000, uintptr(unsafe.Pointer(&context)), 0, 0)
	invoke("cuCtxPushCurrent", 4000, context, 0, 0)
	body()
	invoke("cuCtxPopCurrent", 4000, uintptr(unsafe.Pointer(&context)), 0, 0)
}

// Write copies to the device, and waits.
func Write(to uint64, from []byte) {
	InContext(func() {
		invoke("cuMemcpyHtoD", 3020, uintptr(to), uintptr(unsafe.Pointer(&from[0])), uintptr(len(from)))
	})
}

// Read copies from the device.
func Read(to []byte, from uint64) {
	InContext(func() {
		invoke("cuMemcpyDtoH", 3020, uintptr(unsafe.Pointer(&to[0])), uintptr(from), uintptr(len(to)))
	})
}

// Capture runs body while the stream is captured in global mode, then destroys the graph.
func Capture(stream uint64, body func()) {
	InContext(func() {
		invoke("cuStreamBeginCapture", 10010, uintptr(stream), 0, 0)
		body()
		var graph uintptr
		invoke("cuStreamEndCapture", 10000, uintptr(stream), uintptr(unsafe.Pointer(&graph)), 0)
		invoke("cuGraphDestroy", 10000, graph, 0, 0)
	})
}

// IsFake reports whether libcuda.so.1 is the fake driver, which the functions below need.
func IsFake() bool { return C.fake() != nil }

// FailCall makes the nth next call of a function fail, once.
func FailCall(function string, nth uint64, result int32) {
	text := C.CString(function)
	defer C.free(unsafe.Pointer(text))
	C.fail_call(text, C.uint64_t(nth), C.int(result))
}

// Calls counts the calls so far of one function, or of all for "".
func Calls(function string) uint64 {
	text := C.CString(function)
	defer C.free(unsafe.Pointer(text))
	return uint64(C.calls(text))
}
