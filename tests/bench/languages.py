"""The warm pair from Rust and from Go, beside the same from C and through bare cgo."""

from harness import Contender, Figures, Harness
from report import ABSENT, Section, Target, at_most, named_cells, ratio, table, times

RUST = Contender("rust", "gov from Rust", "rust", "no-capture")
GO = Contender("go", "gov from Go", "go", "no-capture")


def middle_run(harness: Harness, language: Contender, baseline: str) -> Figures | None:
    """Of three processes, whose memory lies differently, the one with the median ratio."""
    seconds = 0.002 if harness.quick else 0.1
    runs = [
        got | {"baseline": got[baseline]}
        for _ in range(1 if harness.quick else 3)
        if (got := harness.row([language], "churn", threads=1, seconds=seconds)[language])
    ]
    runs.sort(key=lambda got: got["ns_per_pair"] / got["baseline"])
    return runs[len(runs) // 2] if runs else None


def heap_target(go: Figures | None) -> Target:
    claim = "Go: no heap allocation in a warm pair"
    if not go:
        return Target(claim, ABSENT, None)
    count = go["heap_allocations_per_pair"]
    return Target(claim, f"{count:g}", count == 0)


def languages(harness: Harness) -> Section:
    rust = middle_run(harness, RUST, "c_ns_per_pair")
    go = middle_run(harness, GO, "bare_ns_per_pair")
    lines = [("From Rust", rust, "C"), ("From Go", go, "The two C functions through bare cgo")]
    pairs = table(
        "One-thread churn by language: ns a pair, and its baseline from the same process",
        ["Pair", "ns", "Baseline", "Which is", "Pair / baseline"],
        [
            [
                what,
                *named_cells(got, ["ns_per_pair", "baseline"], ",.1f"),
                which,
                times(ratio(got, "ns_per_pair", "baseline")),
            ]
            for what, got, which in lines
        ],
    )
    parts = table(
        "In Go's process: ns",
        ["C", "Two empty cgo calls", "Two with gov's arguments"],
        [named_cells(go, ["c_ns_per_pair", "empty_calls_ns", "calls_with_values_ns"], ",.1f")],
    )
    if harness.quick:  # its turns are too short to judge by
        return Section([pairs, parts])
    return Section(
        [pairs, parts],
        [
            at_most("Rust: within 1.25 x C", ratio(rust, "ns_per_pair", "baseline"), 1.25),
            at_most("Go: no slower than bare cgo", ratio(go, "ns_per_pair", "baseline"), 1),
            heap_target(go),
        ],
    )
