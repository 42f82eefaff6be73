// The exporting side of a shared buffer. One socket and one thread answer for all of the process's
// providers, from the first share to the end of the process. Any thread may call this.
#pragma once

#include "runtime/provider.hpp"

namespace gov {

Ticket share_buffer(Provider &provider, const gov_buffer &buffer);

} // namespace gov
