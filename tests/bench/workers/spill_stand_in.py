"""For test_spill.py, a worker of `spill` with no PyTorch: spill_stand_in.py [FAULT].

It makes allocations like those of the Llama step on gov's host device, and touches none of them.
Its times are made up from the bytes that have spilled.
"""

import sys

import turns
from peaks import Peaks

import gov

ANSWERS = turns.take_standard_output()
FAULT = "".join(sys.argv[1:])
LAYERS, VOCABULARY = 16, 128256
WEIGHTS = [size << 20 for size in (8, 2, 2, 8, 32, 32, 32)]  # the bytes of a layer's
# A layer's forward pass. `name:n` makes a tensor of n KiB for each token, and `-name` frees it. A
# name in capitals is kept for the backward pass. The short-lived ones leave holes between those.
NORM = "F:8 square:8 -square scaled:8 B:4 H:4 -scaled"
ROTATE = "a:{0} half:{1} turned:{0} -half b:{0} -turned R:{0} -a -b"
LAYER = (
    f"{NORM} q:4 k:1 V:1 {ROTATE.format(4, 2)} {ROTATE.format(1, 0.5)} -q -k O:4 out:4 y:4 -out "
    f"{NORM} GATE:16 ACTIVE:16 UP:16 PRODUCT:16 down:4 z:4 -down -y -x"
)


class StandIn:
    def __init__(self) -> None:
        self.provider = gov.Provider("host")
        self.peaks = Peaks(self.provider)
        self.stream = gov.Stream(self.provider)
        self.weights = [self.take(size) for size in [VOCABULARY * 4096, *WEIGHTS * LAYERS]]

    def take(self, size: int) -> gov.Buffer:
        return self.provider.allocate(size, self.stream, align=512)

    def forward(self, script: str, tokens: int, live: dict[str, gov.Buffer]) -> list[gov.Buffer]:
        """Returns what is kept."""
        kept = []
        for word in script.split():
            name, _, size = word.partition(":")
            if not size:
                del live[name[1:]]
            elif name.isupper():
                kept.append(self.take(int(float(size) * 1024) * tokens))
            else:
                live[name] = self.take(int(float(size) * 1024) * tokens)
        return kept

    def run(self, tokens: int) -> int:
        """Returns the bytes that were spilled at the peak."""
        live = {"z": self.take(4096 * tokens)}
        kept = []
        for _ in range(LAYERS):
            live["x"] = live.pop("z")
            kept.append(self.forward(LAYER, tokens, live))
        last_norm = self.forward(f"{NORM} -z", tokens, live)
        logits = [self.take(VOCABULARY * tokens * width) for width in (2, 4, 4)]
        del logits[:2]
        logits += [self.take(VOCABULARY * tokens * 4) for _ in range(2)]
        spilled = self.provider.stats().spilled_bytes
        del logits[:2]
        logits.append(self.take(VOCABULARY * tokens * 2))
        del logits[0]
        gradients = [self.take(VOCABULARY * 4096)]
        del logits, last_norm
        while kept:
            self.forward("a:16 b:16 c:16 -a d:16 -b -c -d e:8 f:8 g:8 -e -f -g", tokens, live)
            gradients += [self.take(size) for size in WEIGHTS]
            kept.pop()
        gradients.append(self.take(VOCABULARY * 4096))
        return spilled

    def step(self, is_oversized: bool) -> dict[str, float]:
        try:
            spilled = self.run(5120 if is_oversized else 4096)
        except gov.OutOfMemoryError:
            return {"ms": 0, "result": 0}
        if spilled and FAULT == "exit":
            sys.exit("a fault")
        ms = 100 + spilled / (1 << 20) * (1 if FAULT == "slow" else 0.05)
        return {"ms": ms, "result": 1 + is_oversized + 2 * (FAULT == "corrupt" and spilled != 0)}

    def set_limit(self, limit: int, spill: int) -> dict[str, float]:
        self.provider.wait_idle()
        self.provider.trim()
        self.provider.set_limit(limit or None)
        self.provider.set_spill(spill)
        return {}


if __name__ == "__main__":
    turns.serve(StandIn(), ANSWERS)
