/* What the host and the kernels agree on. NVRTC reads it too, so it includes nothing. */
#ifndef ENCODER_KERNELS_H
#define ENCODER_KERNELS_H

enum { encoder_width = 32, encoder_block_threads = 128 };

/* The argument of every kernel. Addresses are on the device. */
struct encoder_step {
  unsigned long long to, from;
  unsigned long long weights;
  unsigned long long lengths; /* an int for each row */
  unsigned long long sizes;   /* the run's real rows and length, which the graph does not know */
  unsigned bucket_length;     /* how far apart rows lie */
  unsigned half;              /* 1 if weights and activations are F16 */
};

#endif
