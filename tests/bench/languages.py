"""The warm pair from Rust and from Go, beside the same from C."""

from statistics import median

from allocation import GOV
from harness import Contender, Figures, Harness
from report import Section, at_most, named_cells, ratio, table

RUST = Contender("rust", "gov from Rust", "rust", "no-capture")
GO = Contender("go", "gov from Go", "go", "no-capture")


def medians(runs: list[Figures | None]) -> Figures:
    done = [run for run in runs if run]
    return {key: median(run[key] for run in done) for key in (done[0] if done else {})}


def languages(harness: Harness) -> Section:
    # In turns, since processes differ by more than the languages do.
    seconds = 0.01 if harness.quick else 0.05
    rows = [
        harness.row([GOV, RUST, GO], "churn", threads=1, seconds=seconds)
        for _ in range(1 if harness.quick else 3)
    ]
    c, rust, go = (medians([row[each] for row in rows]) for each in (GOV, RUST, GO))
    pairs = {name: got["ns_per_pair"] for name, got in (("c", c), ("rust", rust)) if got}
    if go:
        go["allowed"] = go["c_ns_per_pair"] + 2 * go["cgo_call_ns"]
    in_go = ["ns_per_pair", "c_ns_per_pair", "cgo_call_ns", "cgo_call_with_values_ns"]
    figures = table(
        "One-thread churn by language: ns",
        ["C", "Rust", "Go", "C in Go's process", "An empty cgo call", "One with gov's arguments"],
        [[*named_cells(pairs, ["c", "rust"], ",.1f"), *named_cells(go, in_go, ",.1f")]],
    )
    return Section(
        [figures],
        [
            at_most("Rust: within 1.25 x C", ratio(pairs, "rust", "c"), 1.25),
            at_most(
                "Go: at most C and two empty cgo calls", ratio(go, "ns_per_pair", "allowed"), 1
            ),
        ],
    )
