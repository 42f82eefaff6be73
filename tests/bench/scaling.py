"""No cliff: a pair with many live blocks or many streams, and a block's host memory."""

from dataclasses import dataclass

from harness import Contender, Figures, Harness
from report import ABSENT, Section, Target, at_most, named_cells, table, times

KIB = 1024
MOST_RATIO = 3  # of many streams to few
# A free reads its own record and its two neighbours', and with many blocks none is in the cache.
MOST_READS = 3
MOST_HOST_BYTES = 128
HOST_BYTES = {"filled_host_bytes": "when filled", "scattered_host_bytes": "with the gaps' records"}
# Few, many, and many in a quick run, which is too few to judge by.
COUNTS = {"blocks": (1_000, 1_000_000, 5_000), "streams": (4, 256, 8)}


@dataclass(frozen=True)
class Case:
    label: str
    workload: str
    variant: str
    smallest: int
    largest: int


CASES = {
    "blocks": [
        Case("64 B to 4 KiB, the same 64 replaced", "blocks", "recent", 64, 4 * KIB),
        Case("64 B to 4 KiB, any replaced", "blocks", "any", 64, 4 * KIB),
        Case("64 B to 32 KiB, any replaced", "blocks", "any", 64, 32 * KIB),
        Case("33 to 48 KiB, any replaced", "blocks", "any", 33 * KIB, 48 * KIB),
    ],
    "streams": [
        Case("64 B to 4 KiB, each on its own stream", "streams", "own", 64, 4 * KIB),
        Case("33 to 256 KiB, freed on a random stream", "streams", "crossing", 33 * KIB, 256 * KIB),
        Case("256 KiB, passed on under a limit", "relay", "", 256 * KIB, 256 * KIB),
    ],
}


def measure(harness: Harness, what: str, case: Case) -> Figures | None:
    few, many, quick_many = COUNTS[what]
    many = quick_many if harness.quick else many
    needed = many * (case.smallest + case.largest) / 2 * 1.25
    if what == "blocks" and needed > harness.device_bytes:
        harness.skipped[f"{many:,} blocks of {case.label}"] = f"needs {needed / 2**30:.0f} GiB"
        return None
    worker = Contender("gov", "gov", "scaling", case.variant)
    return harness.row(
        [worker],
        case.workload,
        case=case.label,
        smallest=case.smallest,
        largest=case.largest,
        few=few,
        many=many,
        # Enough to scatter the blocks, or to give each stream what it will keep.
        warm_pairs=many if what == "blocks" else many * (1000 if case.variant == "own" else 64),
        seconds=0.0005 if harness.quick else 0.01,
    )[worker]


def extra_reads(figures: Figures) -> float:
    """What many blocks add to a pair, in random reads of memory as the same process timed them."""
    return (figures["many_ns"] - figures["few_ns"]) / figures["read_ns"]


def blocks_target(case: Case, figures: Figures | None) -> Target:
    few, many, _ = COUNTS["blocks"]
    claim = (
        f"{many:,} blocks cost at most {MOST_READS} random reads more than {few:,}: {case.label}"
    )
    if not figures:
        return Target(claim, ABSENT, None)
    reads = extra_reads(figures)
    return Target(claim, f"{reads:.2f} reads", reads <= MOST_READS)


def streams_target(case: Case, figures: Figures | None) -> Target:
    few, many, _ = COUNTS["streams"]
    claim = f"{many:,} streams cost at most {MOST_RATIO} x {few:,}: {case.label}"
    if figures and figures.get("handed_share", 1) < 0.5:
        return Target(claim, "little was passed on", None)
    return at_most(claim, figures["ratio"] if figures else None, MOST_RATIO)


def metadata_target(results: list[Figures | None]) -> Target:
    claim = f"A block takes at most {MOST_HOST_BYTES} bytes of host memory"
    most = max((got["filled_host_bytes"] for got in results if got), default=None)
    if most is None:
        return Target(claim, ABSENT, None)
    undecided = most <= MOST_HOST_BYTES and not all(results)
    return Target(claim, f"{most:.1f}", None if undecided else most <= MOST_HOST_BYTES)


def scaling_table(what: str, many: int, results: dict[Case, Figures | None]) -> str:
    extras, spec = {
        "blocks": (
            {"read_ns": "One random read of a record"}
            | {name: f"Host bytes a block, {when}" for name, when in HOST_BYTES.items()},
            ".1f",
        ),
        "streams": ({"handed_share": "From another stream"}, ".0%"),
    }[what]
    rows = [
        [
            case.label,
            *named_cells(got, ["few_ns", "many_ns"], ",.1f"),
            times(got["ratio"] if got else None),
            *named_cells(got, [*extras], spec),
        ]
        for case, got in results.items()
    ]
    header = ["Blocks", f"{COUNTS[what][0]:,} {what}", f"{many:,}", "Many / few", *extras.values()]
    return table(f"Scaling with {what}: ns a pair", header, rows)


def scaling(harness: Harness) -> Section:
    section = Section([])
    for what, cases in CASES.items():
        results = {case: measure(harness, what, case) for case in cases}
        section.tables.append(scaling_table(what, COUNTS[what][2 if harness.quick else 1], results))
        judged = dict.fromkeys(results) if harness.quick else results
        target = blocks_target if what == "blocks" else streams_target
        section.targets += [target(case, got) for case, got in judged.items()]
        if what == "blocks":
            section.targets.append(metadata_target([*judged.values()]))
    return section
