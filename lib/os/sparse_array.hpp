// A sparse array is large and zeroed, and only the parts that are written take memory. It has no
// lock, so its elements are atomic or its owner guards them.
#pragma once

#include "base/error.hpp"
#include "base/scope.hpp"

#include <sys/mman.h>

namespace gov {

template <class T>
class SparseArray : Immovable {
public:
  explicit SparseArray(size_t count) : bytes_(count * sizeof(T)) {
    void *memory = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
      fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "mapping a table");
    madvise(memory, bytes_, MADV_NOHUGEPAGE);
    items_ = static_cast<T *>(memory);
  }
  ~SparseArray() { munmap(items_, bytes_); }

  T &operator[](size_t index) const { return items_[index]; }

private:
  size_t bytes_;
  T *items_ = nullptr;
};

} // namespace gov
