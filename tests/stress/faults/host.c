/* Stands between the library and the system, by the linker's --wrap: fails what the library asks
 * of the host, and counts what it holds. */
#include "fault.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>

_Atomic int64_t live_blocks, live_threads, mapped_bytes;

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define WRAP(type, name, ...)                                                                      \
  type __real_##name(__VA_ARGS__);                                                                 \
  type __wrap_##name(__VA_ARGS__)

_Noreturn void _ZSt17__throw_bad_allocv(void);

static bool refuses(unsigned kind, const char *point, uint32_t statuses) {
  if (!strikes(kind, point, statuses))
    return false;
  errno = ENOMEM;
  return true;
}

static bool is_short_for(const char *point) {
  return refuses(HOST_TAKES, point, STATUS(OUT_OF_HOST_MEMORY));
}

static void count_new(void) {
  if (is_short_for("operator new"))
    _ZSt17__throw_bad_allocv();
  ++live_blocks;
}

WRAP(void *, _Znwm, size_t bytes) {
  count_new();
  return __real__Znwm(bytes);
}

WRAP(void *, _ZnwmSt11align_val_t, size_t bytes, size_t align) {
  count_new();
  return __real__ZnwmSt11align_val_t(bytes, align);
}

WRAP(void, _ZdlPv, void *block) {
  live_blocks -= block != NULL;
  __real__ZdlPv(block);
}

WRAP(void, _ZdlPvm, void *block, size_t bytes) {
  live_blocks -= block != NULL;
  __real__ZdlPvm(block, bytes);
}

WRAP(void, _ZdlPvSt11align_val_t, void *block, size_t align) {
  live_blocks -= block != NULL;
  __real__ZdlPvSt11align_val_t(block, align);
}

WRAP(void, _ZdlPvmSt11align_val_t, void *block, size_t bytes, size_t align) {
  live_blocks -= block != NULL;
  __real__ZdlPvmSt11align_val_t(block, bytes, align);
}

WRAP(char *, strdup, const char *text) {
  return is_short_for("strdup") ? NULL : __real_strdup(text);
}

WRAP(int, posix_memalign, void **out, size_t align, size_t bytes) {
  return refuses(HOST_TAKES, "posix_memalign", STATUS(OUT_OF_MEMORY))
             ? ENOMEM
             : __real_posix_memalign(out, align, bytes);
}

WRAP(void *, mmap64, void *at, size_t bytes, int access, int flags, int file, off64_t offset) {
  const bool fixed = (flags & MAP_FIXED) != 0;
  if (fixed && file < 0 ? refuses(HOST_RETURNS, "mmap", STATUS(DRIVER))
                        : refuses(HOST_TAKES, "mmap",
                                  access == PROT_NONE ? STATUS(OUT_OF_ADDRESS_SPACE)
                                                      : STATUS(OUT_OF_HOST_MEMORY)))
    return MAP_FAILED;
  void *mapped = __real_mmap64(at, bytes, access, flags, file, offset);
  if (!fixed && mapped != MAP_FAILED)
    mapped_bytes += (int64_t)bytes;
  return mapped;
}

WRAP(int, munmap, void *at, size_t bytes) {
  mapped_bytes -= (int64_t)bytes;
  return __real_munmap(at, bytes);
}

WRAP(int, mprotect, void *at, size_t bytes, int access) {
  return refuses(HOST_TAKES, "mprotect", STATUS(OUT_OF_ADDRESS_SPACE) | STATUS(OUT_OF_MEMORY))
             ? -1
             : __real_mprotect(at, bytes, access);
}

WRAP(int, memfd_create, const char *name, unsigned flags) {
  return is_short_for("memfd_create") ? -1 : __real_memfd_create(name, flags);
}

/* Emptying a file takes nothing. */
WRAP(int, ftruncate64, int file, off64_t bytes) {
  return bytes != 0 && refuses(HOST_TAKES, "ftruncate", STATUS(OUT_OF_MEMORY))
             ? -1
             : __real_ftruncate64(file, bytes);
}

WRAP(int, fallocate64, int file, int mode, off64_t offset, off64_t bytes) {
  return refuses(HOST_RETURNS, "fallocate", STATUS(DRIVER))
             ? -1
             : __real_fallocate64(file, mode, offset, bytes);
}

WRAP(int, socketpair, int domain, int type, int protocol, int ends[2]) {
  return is_short_for("socketpair") ? -1 : __real_socketpair(domain, type, protocol, ends);
}

WRAP(ssize_t, sendmsg, int socket, const struct msghdr *message, int flags) {
  return is_short_for("sendmsg") ? -1 : __real_sendmsg(socket, message, flags);
}

WRAP(int, pthread_atfork, void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  return is_short_for("pthread_atfork") ? ENOMEM
                                        : __real_pthread_atfork(before, in_parent, in_child);
}

struct start {
  void *(*body)(void *);
  void *argument;
};

static void *run_counted(void *owned) {
  const struct start start = *(struct start *)owned;
  free(owned);
  void *result = start.body(start.argument);
  --live_threads;
  return result;
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*body)(void *), void *argument) {
  if (is_short_for("pthread_create"))
    return EAGAIN;
  struct start *start = malloc(sizeof *start);
  CHECK(start != NULL);
  *start = (struct start){body, argument};
  ++live_threads;
  EQUAL(__real_pthread_create(thread, attributes, run_counted, start), 0);
  return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
