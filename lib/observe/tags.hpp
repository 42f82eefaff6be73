// The process's tag names. No lock is taken, so a fork can never leave one held.
#pragma once

#include <gov/tag.h>

#include <string_view>

namespace gov {

gov_tag intern_tag(std::string_view name);
const char *tag_name(gov_tag tag);

} // namespace gov
