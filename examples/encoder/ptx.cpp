// In C++, which has raw strings.
extern "C" const char encoder_ptx[] =
#include <encoder_ptx.inc>
    ;
