"""Makes an empty tensor so that the driver's API has a context, as kernel launchers do."""

import ctypes

import torch
from results import print_digest

tensor = torch.empty(1, device="cuda")
driver, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(-1)
assert driver.cuCtxGetDevice(ctypes.byref(device)) == 0, "no context is current"
assert device.value == tensor.device.index
print_digest(device.value)
