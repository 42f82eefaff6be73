// Makes DLPack capsules, of version 1 and of the unversioned kind before it. The structs are built
// here and not in Python, so that their layout comes from dlpack.h alone.
#include "interpreter.hpp"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <memory>
#include <type_traits>
#include <vector>

namespace gov_python {
namespace {

template <class Managed>
constexpr bool is_versioned = !std::is_same_v<Managed, DLManagedTensor>;

// A capsule only points to its name, so the name must be static.
template <class Managed>
constexpr const char *capsule_name = is_versioned<Managed> ? "dltensor_versioned" : "dltensor";

// All that one exported tensor points to. Its `manager_ctx` leads back here.
template <class Managed>
struct Export {
  Managed managed; // make_unique zeroes it
  std::vector<int64_t> shape_then_strides;
  void *owner = nullptr; // a reference to the Python object that keeps the memory alive
};

// A consumer may call this from any thread, and after the interpreter has gone.
template <class Managed>
void delete_tensor(Managed *managed) {
  auto *exported = static_cast<Export<Managed> *>(managed->manager_ctx);
  void *owner = exported->owner;
  delete exported;
  gov_python_drop(owner);
}

// A consumer renames the capsule that it takes, and calls the deleter itself.
template <class Managed>
void delete_capsule(void *capsule) {
  if (python.is_initialized() && python.capsule_is_valid(capsule, capsule_name<Managed>))
    delete_tensor(static_cast<Managed *>(python.capsule_pointer(capsule, capsule_name<Managed>)));
}

// `tensor` is complete except for its shape and strides, which are copied from the two arrays.
template <class Managed>
void *make_capsule(void *owner, DLTensor tensor, const int64_t *shape, const int64_t *strides) {
  auto exported = std::make_unique<Export<Managed>>();
  // The spare element keeps a scalar's two pointers from being null.
  exported->shape_then_strides.resize(2 * static_cast<size_t>(tensor.ndim) + 1);
  tensor.shape = exported->shape_then_strides.data();
  tensor.strides = std::copy_n(shape, tensor.ndim, tensor.shape);
  std::copy_n(strides, tensor.ndim, tensor.strides);

  Managed &managed = exported->managed;
  managed.dl_tensor = tensor;
  managed.deleter = delete_tensor<Managed>;
  // Nothing of a later minor version is used, so the header's own number would claim too much.
  if constexpr (is_versioned<Managed>)
    managed.version = {1, 0};

  void *capsule = python.new_capsule(&managed, capsule_name<Managed>, delete_capsule<Managed>);
  if (capsule) {
    python.add_reference(owner);
    exported->owner = owner;
    managed.manager_ctx = exported.release();
  }
  return capsule;
}

} // namespace
} // namespace gov_python

// The caller holds the interpreter's lock. Returns a new capsule that keeps `owner` alive, or null
// with a Python exception set.
extern "C" GOV_API void *gov_python_export(void *owner, void *data, int32_t device_type,
                                           int32_t device_id, uint8_t type_code, uint8_t bits,
                                           int32_t ndim, const int64_t *shape,
                                           const int64_t *strides, bool versioned) noexcept try {
  using namespace gov_python;
  const DLTensor tensor{
      .data = data,
      .device = {.device_type = static_cast<DLDeviceType>(device_type), .device_id = device_id},
      .ndim = ndim,
      .dtype = {.code = type_code, .bits = bits, .lanes = 1},
      .shape = nullptr,
      .strides = nullptr,
      .byte_offset = 0,
  };
  return versioned ? make_capsule<DLManagedTensorVersioned>(owner, tensor, shape, strides)
                   : make_capsule<DLManagedTensor>(owner, tensor, shape, strides);
} catch (const std::exception &) {
  return gov_python::python.raise_memory_error();
}
