"""Serves a model with a branch and changing batch sizes under mode="reduce-overhead".

The branch breaks the graph. When it first goes the other way, the first half has just been
replayed, so PyTorch must restore a checkpoint of its pool before it can record the second.
"""

import torch
from results import make_repeatable, print_digest
from torch._inductor.cudagraph_trees import get_manager

make_repeatable()
first, left, right = (torch.nn.Linear(128, 128).cuda() for _ in range(3))


def model(batch: torch.Tensor) -> torch.Tensor:
    hidden = first(batch).tanh()
    wide = hidden.repeat(1, 64)  # over 1 MiB in the larger batch, so both sizes of block are live
    if batch[0, 0] > 0:
        return left(hidden) + wide[:, :128]
    return right(hidden) - wide[:, -128:]


compiled = torch.compile(model, mode="reduce-overhead", dynamic=True)
outputs = []
with torch.no_grad():
    for rows, sign in [(16, 1), (16, -1), (200, -1), (200, 1)] * 2:
        for _ in range(4):
            batch = torch.randn(rows, 128, device="cuda")
            batch[0, 0] = sign
            torch.compiler.cudagraph_mark_step_begin()
            outputs.append(compiled(batch).clone())
            torch.testing.assert_close(outputs[-1], model(batch), rtol=1e-3, atol=1e-4)
        torch.cuda.empty_cache()

restored = get_manager(0, create_if_none_exists=False).debug_checkpointing_counter
assert restored > 0, "no checkpoint was restored"
print_digest(restored, *outputs)
