"""A Llama training step, as spill.py asks for it: spilling.py device=cuda:N variant=gov|plain."""

import sys
import time
from typing import Any

import turns

ANSWERS = turns.take_standard_output()
ARGUMENTS = dict(each.split("=", 1) for each in sys.argv[1:])

import models  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from peaks import Peaks  # noqa: E402

import gov  # noqa: E402

BATCH, USUAL_TOKENS, OVERSIZED_TOKENS = 2, 2048, 2560


def make_llama() -> Any:
    """It has the shape of Llama 3.2 1B."""
    settings = transformers.LlamaConfig(
        vocab_size=128256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        max_position_embeddings=4096,
        tie_word_embeddings=True,
        use_cache=False,
    )
    torch.set_default_dtype(torch.bfloat16)
    model = transformers.LlamaForCausalLM(settings).train()
    torch.set_default_dtype(torch.float32)
    return model


class OnItsOwn:
    def __init__(self, ordinal: int) -> None:
        torch.cuda.set_device(ordinal)
        sizes = [USUAL_TOKENS, OVERSIZED_TOKENS]
        self.model, self.inputs = models.start("cuda", make_llama, BATCH, sizes)

    def step(self, is_oversized: bool) -> dict[str, float]:
        """The weights never change, so every step on one batch has one result, or 0 if refused."""
        tokens = self.inputs[is_oversized]
        torch.cuda.synchronize()
        start = time.perf_counter()
        try:
            loss = self.model(input_ids=tokens, labels=tokens).loss
            loss.backward()
            torch.cuda.synchronize()
            ms = (time.perf_counter() - start) * 1e3
            if not loss.isfinite():
                raise ArithmeticError(
                    "the loss is not finite, so equal results would prove nothing"
                )
            gradients = (each.grad for each in self.model.parameters())
            return {"ms": ms, "result": models.digest(map(models.bits, [loss.float(), *gradients]))}
        except torch.OutOfMemoryError:
            return {"ms": 0, "result": 0}
        finally:
            self.model.zero_grad()

    def set_limit(self, limit: int, spill: int) -> dict[str, float]:
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
        return {}


class OnGov(OnItsOwn):
    def __init__(self, ordinal: int) -> None:
        gov.torch.install([ordinal])
        self.provider = gov.Provider.get_global(f"cuda:{ordinal}")
        self.peaks = Peaks(self.provider)
        super().__init__(ordinal)

    def set_limit(self, limit: int, spill: int) -> dict[str, float]:
        torch.cuda.empty_cache()
        self.provider.set_limit(limit or None)
        self.provider.set_spill(spill)
        return {}


if __name__ == "__main__":
    kind = OnGov if ARGUMENTS["variant"] == "gov" else OnItsOwn
    turns.serve(kind(int(ARGUMENTS["device"].partition(":")[2])), ANSWERS)
