// In C++, whose string literals can be this long.
extern "C" const char probe_ptx[] =
#include "probe_ptx.inc"
    ;
