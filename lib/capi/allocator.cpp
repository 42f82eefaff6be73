// The entry points of <gov/allocator.h> inject a host's allocator. The provider does the locking.
#include "capi/call.hpp"

using namespace gov;

gov_status gov_provider_set_allocator(gov_provider *provider, const gov_allocator_vtable *vtable,
                                      void *self, gov_error *error) {
  return guard_device(__func__, error, [&] {
    const gov_allocator_vtable table = read_struct(vtable, "vtable", UnknownTail::ignored);
    check_flags(table.flags, 0, "vtable->flags");
    if (!table.allocate || !table.deallocate || !table.device)
      fail(GOV_ERROR_INVALID_ARGUMENT,
           "`vtable->%s` is null, or lies beyond its struct_size of %u; only `destroy` is optional",
           !table.allocate     ? "allocate"
           : !table.deallocate ? "deallocate"
                               : "device",
           table.struct_size);
    unwrap(provider).inject({table, self});
  });
}
