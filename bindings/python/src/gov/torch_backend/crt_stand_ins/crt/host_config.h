/* Host code needs nothing of this header; see host_defines.h. */
