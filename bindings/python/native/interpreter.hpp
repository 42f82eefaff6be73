// The few functions of Python's C API that this library calls. They are looked up in the running
// interpreter, so that one build serves every version of Python.
#pragma once

#include <gov/types.h>

#include <cstddef>

namespace gov_python {

// Python's PyMethodDef, whose layout is part of its stable ABI.
struct Method {
  static constexpr int takes_one_argument = 0x8; // METH_O

  const char *name;
  void *(*function)(void *self, void *argument);
  int flags;
  const char *help;
};

// Filled in by gov/_native.py, before any other call.
struct Interpreter {
  int (*is_initialized)();
  int (*take_lock)();
  void (*give_lock)(int);
  void (*drop_reference)(void *); // takes null too
  int (*capsule_is_valid)(void *, const char *);
  void *(*capsule_pointer)(void *, const char *);
  void (*add_reference)(void *);
  void *(*new_capsule)(void *, const char *, void (*)(void *));
  void *(*raise_memory_error)();
  void *(*raised)();
  void *(*leave)(); // lets go of the interpreter's lock, until resume
  void (*resume)(void *);
  void *(*new_function)(const Method *, void *self, void *module);
  void *(*call)(void *, ...); // the arguments end with null
  void *(*attribute)(void *, void *name);
  void *(*tuple_item)(void *, std::ptrdiff_t); // gives no new reference
  char *(*bytearray_data)(void *);
  void *(*to_index)(void *);
  size_t (*to_size)(void *);
  void *(*from_size)(size_t);
};

extern Interpreter python;

} // namespace gov_python

// Drops a reference from any thread. Once the interpreter has gone, it does nothing.
extern "C" GOV_API void gov_python_drop(void *object);
