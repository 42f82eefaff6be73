#include "device/host/pages.hpp"

#include "base/host_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace gov::host {
namespace {

off_t offset_of(PageHandle page) { return static_cast<off_t>(page); }

// Growing a file past this limit raises a signal, which would end the process.
bool file_size_allowed(uint64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

} // namespace

Pages::~Pages() {
  if (file_ >= 0)
    close(file_);
}

// Untouched pages cost nothing, so a small machine can still replay a large GPU's workload.
uint64_t Pages::total_bytes() const { return std::max(host_memory::machine_bytes(), 128 * GiB); }

std::optional<uint64_t> Pages::reserve(uint64_t size) {
  return host_memory::reserve(size, granule_bytes);
}

void Pages::unreserve(Range range) noexcept { host_memory::unreserve(range); }

std::optional<PageHandle> Pages::create(uint64_t size) {
  const std::scoped_lock lock(mutex_);
  if (file_ < 0)
    file_ = memfd_create("gov", MFD_CLOEXEC);
  if (file_ < 0)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "memfd_create");
  if (!file_size_allowed(file_bytes_ + size))
    fail(GOV_ERROR_OUT_OF_MEMORY, "the host device keeps its pages in a memory file, which has "
                                  "reached the limit on file size; raise it with ulimit -f");
  if (ftruncate(file_, static_cast<off_t>(file_bytes_ + size)) != 0)
    return std::nullopt;
  return PageHandle{std::exchange(file_bytes_, file_bytes_ + size)};
}

void Pages::release(PageHandle page, uint64_t size) {
  if (fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_of(page),
                static_cast<off_t>(size)) != 0)
    fail_system(GOV_ERROR_DRIVER, "releasing a host page");
}

void Pages::map(Range range, PageHandle page) {
  if (mmap(as_pointer(range.begin), range.size(), PROT_NONE, MAP_SHARED | MAP_FIXED, file_,
           offset_of(page)) == MAP_FAILED)
    fail_system(GOV_ERROR_OUT_OF_ADDRESS_SPACE, "mapping a host page (see vm.max_map_count)");
}

void Pages::grant_access(Range range) {
  if (mprotect(as_pointer(range.begin), range.size(), PROT_READ | PROT_WRITE) != 0)
    fail_system(GOV_ERROR_OUT_OF_ADDRESS_SPACE, "opening a host page (see vm.max_map_count)");
}

void Pages::unmap(Range range) { host_memory::vacate(range); }

} // namespace gov::host
