// Drops references to Python objects for C callers. A ctypes callback cannot do that job: it loses
// an exception that is in flight, and crashes once the interpreter has gone.
#include "interpreter.hpp"

gov_python::Interpreter gov_python::python;

extern "C" {

GOV_API void gov_python_attach(const gov_python::Interpreter *interpreter) {
  gov_python::python = *interpreter;
}

GOV_API void gov_python_drop(void *object) {
  using gov_python::python;
  if (!python.is_initialized())
    return;
  const int state = python.take_lock();
  python.drop_reference(object);
  python.give_lock(state);
}
}
