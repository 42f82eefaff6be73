// This file gives the version that the library was built with. It has no state.
#include <gov/version.h>

uint32_t gov_abi_version(void) { return GOV_ABI_VERSION; }
