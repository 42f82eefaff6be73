"""Lets cuDNN time its convolutions, with plenty of memory and with almost none to spare.

The fastest algorithm differs between runs, so the data are small integers and results are rounded.
"""

import torch
from results import MIB, print_digest

torch.manual_seed(0)
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False


def convolve(side: int) -> torch.Tensor:
    images = torch.randint(-2, 3, (8, 32, side, side)).float()
    filters = torch.randint(-2, 3, (32, 32, 3, 3)).float()
    result = torch.nn.functional.conv2d(images.cuda(), filters.cuda(), padding=1).round().cpu()
    assert torch.equal(result, torch.nn.functional.conv2d(images, filters, padding=1).round())
    return result.int()


roomy = convolve(48)
torch.cuda.empty_cache()
torch.cuda.set_per_process_memory_fraction(48 * MIB / torch.cuda.mem_get_info()[1])
print_digest(roomy, convolve(64))
