// The entry points of <gov/tag.h> name tags. They take no lock.
#include "capi/call.hpp"

#include "observe/tags.hpp"

#include <cstring>

using namespace gov;

gov_status gov_tag_intern(const char *name, gov_tag *out, gov_error *error) {
  return guard(__func__, error, [&] {
    gov_tag &tag = required(out, "out");
    const size_t length = strnlen(&required(name, "name"), GOV_MAX_TAG_NAME + 1);
    if (length == 0 || length > GOV_MAX_TAG_NAME)
      fail(GOV_ERROR_INVALID_ARGUMENT, "a tag's name must have 1 to %u bytes", GOV_MAX_TAG_NAME);
    tag = intern_tag({name, length});
  });
}

const char *gov_tag_name(gov_tag tag) { return tag_name(tag); }
