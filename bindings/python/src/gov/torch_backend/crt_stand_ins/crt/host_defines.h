/* PyTorch's wheels bring the CUDA runtime's headers, but not the two of the compiler's that those
 * include. Host code needs only these few macros of them. A CUDA Toolkit's own come first. */
#pragma once

#define CUDARTAPI
#define CUDARTAPI_CDECL
#define __host__
#define __device__
#define __device_builtin__
#define __device_builtin_surface_type__
#define __device_builtin_texture_type__
#define __cudart_builtin__
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
