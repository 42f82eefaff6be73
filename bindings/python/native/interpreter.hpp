// The few functions of Python's C API that this library calls. They are looked up in the running
// interpreter, so that one build serves every version of Python.
#pragma once

#include <gov/types.h>

namespace gov_python {

// Filled in by gov/_native.py, before any other call.
struct Interpreter {
  int (*is_initialized)();
  int (*take_lock)();
  void (*give_lock)(int);
  void (*drop_reference)(void *);
  int (*capsule_is_valid)(void *, const char *);
  void *(*capsule_pointer)(void *, const char *);
  void (*add_reference)(void *);
  void *(*new_capsule)(void *, const char *, void (*)(void *));
  void *(*raise_memory_error)();
};

extern Interpreter python;

} // namespace gov_python

// Drops a reference from any thread. Once the interpreter has gone, it does nothing.
extern "C" GOV_API void gov_python_drop(void *object);
