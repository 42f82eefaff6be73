/* A library that no program built with these headers may use. */
#include <gov/version.h>

uint32_t gov_abi_version(void) { return (GOV_ABI_MAJOR + 1U) << 16U; }
