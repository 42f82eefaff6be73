// Drops references to Python objects for C callers. A ctypes callback cannot do that job: it loses
// an exception that is in flight, and crashes once the interpreter has gone.
#include <gov/types.h>

// Filled in by gov/_native.py, from the running interpreter.
struct Interpreter {
  int (*is_initialized)();
  int (*take_lock)();
  void (*give_lock)(int);
  void (*drop_reference)(void *);
  int (*capsule_is_valid)(void *, const char *);
  void *(*capsule_pointer)(void *, const char *);
};

namespace {

Interpreter python;

// Where DLPack keeps `manager_ctx`, counted in pointers.
constexpr size_t owner_in_tensor = 6;
constexpr size_t owner_in_versioned_tensor = 1;

} // namespace

extern "C" {

GOV_API void gov_python_attach(const Interpreter *interpreter) { python = *interpreter; }

GOV_API void gov_python_drop(void *object) {
  if (!python.is_initialized())
    return;
  const int state = python.take_lock();
  python.drop_reference(object);
  python.give_lock(state);
}

GOV_API void gov_python_delete_tensor(void **tensor) {
  if (python.is_initialized())
    gov_python_drop(tensor[owner_in_tensor]);
}

GOV_API void gov_python_delete_versioned_tensor(void **tensor) {
  if (python.is_initialized())
    gov_python_drop(tensor[owner_in_versioned_tensor]);
}

// A consumer renames the capsule that it takes, and calls the deleter itself.
GOV_API void gov_python_delete_capsule(void *capsule) {
  const auto untaken = [&](const char *name) {
    return python.is_initialized() && python.capsule_is_valid(capsule, name)
               ? static_cast<void **>(python.capsule_pointer(capsule, name))
               : nullptr;
  };
  if (void **tensor = untaken("dltensor"))
    gov_python_delete_tensor(tensor);
  else if (void **versioned = untaken("dltensor_versioned"))
    gov_python_delete_versioned_tensor(versioned);
}
}
