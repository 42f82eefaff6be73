// This file makes, maps and shares the host device's pages. The mutex guards only the growth of the
// common file.
#include "device/host/pages.hpp"

#include "policy/addresses.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

namespace gov::host {
namespace {

// A page that other processes can map has a file of its own, and its handle is this plus that
// file's descriptor. Any other's is its offset in the common file.
constexpr uint64_t own_file = uint64_t{1} << 63;

bool has_own_file(PageHandle page) { return static_cast<uint64_t>(page) >= own_file; }
int file_of(PageHandle page) { return static_cast<int>(static_cast<uint64_t>(page) - own_file); }
off_t offset_of(PageHandle page) { return has_own_file(page) ? 0 : static_cast<off_t>(page); }

Descriptor duplicate(int descriptor) {
  Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!copy)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "copying a page's descriptor (see ulimit -n)");
  return copy;
}

// Growing a file past this limit raises a signal, which would end the process.
bool file_size_allowed(uint64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

} // namespace

uint64_t Pages::total_bytes() const {
  return std::max(host_memory::machine_bytes(), policy::least_host_device_bytes);
}

std::optional<uint64_t> Pages::reserve(uint64_t size) {
  return host_memory::reserve(size, granule_bytes);
}

void Pages::unreserve(Range range) noexcept { host_memory::unreserve(range); }

std::optional<PageHandle> Pages::create(uint64_t size) {
  const std::scoped_lock lock(mutex_);
  if (!file_)
    file_ = Descriptor(memfd_create("gov", MFD_CLOEXEC));
  if (!file_)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "memfd_create");
  if (!file_size_allowed(file_bytes_ + size))
    fail(GOV_ERROR_OUT_OF_MEMORY, "the host device keeps its pages in a memory file, which has "
                                  "reached the limit on file size; raise it with ulimit -f");
  if (ftruncate(file_.get(), static_cast<off_t>(file_bytes_ + size)) != 0)
    return std::nullopt;
  return PageHandle{std::exchange(file_bytes_, file_bytes_ + size)};
}

PageHandle Pages::page_in(Descriptor file) {
  ++own_files_;
  return PageHandle{own_file + static_cast<uint64_t>(file.release())};
}

// Half of the process's descriptors are left for other uses.
bool Pages::can_spare_exportable() const {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) != 0 || own_files_ < limit.rlim_cur / 2;
}

std::optional<PageHandle> Pages::create_exportable(uint64_t size) {
  Descriptor file(memfd_create("gov", MFD_CLOEXEC));
  if (!file)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "memfd_create (see ulimit -n)");
  if (!file_size_allowed(size) || ftruncate(file.get(), static_cast<off_t>(size)) != 0)
    return std::nullopt;
  return page_in(std::move(file));
}

Descriptor Pages::export_page(PageHandle page) { return duplicate(file_of(page)); }

PageHandle Pages::import_page(int descriptor, uint64_t size) {
  if (lseek(descriptor, 0, SEEK_END) != static_cast<off_t>(size))
    fail(GOV_ERROR_INVALID_ARGUMENT, "the descriptor does not hold pages of the host device");
  return page_in(duplicate(descriptor));
}

void Pages::release(PageHandle page, uint64_t size) {
  if (has_own_file(page)) {
    close(file_of(page));
    --own_files_;
  } else if (fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_of(page),
                       static_cast<off_t>(size)) != 0) {
    fail_system(GOV_ERROR_DRIVER, "releasing a host page");
  }
}

void Pages::map(Range range, PageHandle page) {
  if (mmap(as_pointer(range.begin), range.size(), PROT_NONE, MAP_SHARED | MAP_FIXED,
           has_own_file(page) ? file_of(page) : file_.get(), offset_of(page)) == MAP_FAILED)
    fail_system(GOV_ERROR_OUT_OF_ADDRESS_SPACE, "mapping a host page (see vm.max_map_count)");
}

void Pages::grant_access(Range range, Access access) {
  if (mprotect(as_pointer(range.begin), range.size(),
               PROT_READ | (access.read_only ? 0 : PROT_WRITE)) != 0)
    fail_system(GOV_ERROR_OUT_OF_ADDRESS_SPACE, "opening a host page (see vm.max_map_count)");
}

void Pages::unmap(Range range) { host_memory::vacate(range); }

} // namespace gov::host
