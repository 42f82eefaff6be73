"""Each program in ordinary/ passes on the frameworks' allocators and on gov, with the same bits."""

import pytest
from checks import check_passed, check_served, require
from launcher import HERE, Job, Launcher, Outcome

# What a program imports, if that is not PyTorch alone.
NEEDS = {
    "accelerate_loop": ("torch", "accelerate"),
    "cupy_arrays": ("cupy",),
    "geometric_batches": ("torch", "torch_geometric"),
    "lightning_benchmark": ("torch", "lightning"),
    "peft_lora": ("torch", "transformers", "peft"),
    "sentence_embeddings": ("torch", "sentence_transformers"),
    "timm_models": ("torch", "timm"),
    "torch_and_cupy": ("torch", "cupy"),
    "transformers_from_pretrained": ("torch", "transformers", "accelerate"),
    "transformers_trainer": ("torch", "transformers", "accelerate"),
}
COMPILING = {"compile_default", "reduce_overhead_inference", "reduce_overhead_training"}
RANKS = {"two_ranks": 2}
PROCESSES = {"shared_tensors": 2, **RANKS}


def both_sides(name: str) -> object:
    needs = NEEDS.get(name, ("torch",))
    if name in COMPILING:
        needs += ("triton",)
    slow = len(needs) > 1 or name in PROCESSES
    jobs = [
        Job(f"ordinary/{name}", on_gov, needs, RANKS.get(name, 0), slow=slow)
        for on_gov in (False, True)
    ]
    return pytest.param(name, marks=pytest.mark.runs(*jobs))


NAMES = sorted({path.stem for path in HERE.glob("ordinary/*.py")} - {"results"})


@pytest.mark.parametrize("name", [both_sides(name) for name in NAMES])
def test_program(name: str, launcher: Launcher, outcomes: list[Outcome]) -> None:
    check_passed(*outcomes)
    for each in outcomes:
        require(len(each.printed("digest")) == RANKS.get(name, 1), "A digest is missing.", each)
        if each.job.on_gov:
            check_served(launcher, each, PROCESSES.get(name, 1))
    if len(outcomes) == 2:
        plain, on_gov = outcomes
        require(plain.printed("digest") == on_gov.printed("digest"), "Digests differ.", *outcomes)
        for theirs, ours in zip(plain.printed("held"), on_gov.printed("held"), strict=True):
            require(int(ours) <= int(theirs), "gov holds more than PyTorch.", *outcomes)
