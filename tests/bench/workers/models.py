"""GPT-2 training and BERT inference, with random weights and the same inputs in every run."""

import hashlib
import os
import random
from collections.abc import Iterable
from typing import Any

import torch
import transformers


def lengths(count: int, shortest: int, longest: int) -> list[int]:
    generator = random.Random(0)
    return [generator.randint(shortest, longest) for _ in range(count)]


def start(device: str, make_model: Any, batch: int, sizes: list[int]) -> tuple[Any, list[Any]]:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.set_float32_matmul_precision("high")
    torch.manual_seed(0)
    with torch.device(device):
        model = make_model()
        return model, [torch.randint(model.config.vocab_size, (batch, size)) for size in sizes]


def bits(tensor: Any) -> Any:
    """An exact sum, which any changed bit of one element changes."""
    return tensor.detach().view(torch.int32).sum(dtype=torch.int32)


def digest(sums: Iterable[Any]) -> int:
    """48 bits, which a JSON number holds exactly."""
    text = str([each.item() for each in sums])
    return int(hashlib.sha256(text.encode()).hexdigest()[:12], 16)


class Training:
    """GPT-2 small with AdamW, on sequences of 128 to 1,024 tokens."""

    def __init__(self, device: str, batch: int = 8, steps: int = 16, **config: int) -> None:
        settings = transformers.GPT2Config(use_cache=False, **config)
        sizes = lengths(steps, settings.n_positions // 8, settings.n_positions)
        self.model, self.inputs = start(
            device, lambda: transformers.GPT2LMHeadModel(settings).train(), batch, sizes
        )
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4)
        self.losses: list[Any] = []

    def run_pass(self) -> None:
        for tokens in self.inputs:
            loss = self.model(input_ids=tokens, labels=tokens).loss
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.losses.append(loss.detach())

    def result(self) -> int:
        if not self.losses[-1].isfinite():
            raise ArithmeticError("the loss is not finite, so equal results would prove nothing")
        return digest(map(bits, [*self.losses, *self.model.parameters()]))


class Inference:
    """BERT base, on batches of 32 to 512 tokens that go to four streams in turn."""

    def __init__(self, device: str, batch: int = 32, steps: int = 32, **config: int) -> None:
        settings = transformers.BertConfig(**config)
        longest = settings.max_position_embeddings
        sizes = lengths(steps, longest // 16, longest)
        self.model, self.inputs = start(
            device, lambda: transformers.BertModel(settings).eval(), batch, sizes
        )
        self.backend = torch.get_device_module(device)
        self.streams = [self.backend.Stream() for _ in range(4)]
        self.sums: list[Any] = []
        self.backend.synchronize()

    def run_pass(self) -> None:
        for step, tokens in enumerate(self.inputs):
            with torch.no_grad(), self.backend.stream(self.streams[step % len(self.streams)]):
                self.sums.append(bits(self.model(input_ids=tokens).last_hidden_state))

    def result(self) -> int:
        self.backend.synchronize()
        return digest(self.sums)
