"""The transfer benchmarks: batches, pageable memory, and growing the pinned pool."""

from harness import Figures, Harness
from report import Section, Target, at_least, at_most, named_cells, ratio, table

KIB = 1 << 10
LARGE = 256 << 20
DIRECTIONS = ("up", "down")
# Entries, bytes of each, and rounds.
SHAPES = {
    "1 x 4 KiB": (1, 4 * KIB, 3001),
    "64 x 4 KiB": (64, 4 * KIB, 301),
    "1,024 x 4 KiB": (1024, 4 * KIB, 101),
    "1,024 x 64 KiB": (1024, 64 * KIB, 11),
    "32 x 512 KiB": (32, 512 * KIB, 21),
    "1 x 256 MiB": (1, LARGE, 11),
}
WAYS = {
    "gov": "gov",
    "gov_apart": "gov, a buffer an entry",
    "gov_foreign": "gov, the driver's memory",
    "loop": "Async copies",
    "batch": "cuMemcpyBatchAsync",
}

Rows = dict[tuple[str, str], Figures | None]


def batch_targets(rows: Rows) -> list[Target]:
    def faster(shape: str, direction: str, baseline: str, needed: float) -> Target:
        claim = f"{shape} {direction}: {needed} x the speed of {WAYS[baseline]}"
        return at_least(claim, ratio(rows[shape, direction], baseline, "gov"), needed)

    targets = [faster("64 x 4 KiB", "up", "loop", 5)]
    for direction in DIRECTIONS:
        single = ratio(rows["1 x 4 KiB", direction], "gov", "loop")
        targets += [
            faster("1,024 x 4 KiB", direction, "loop", 10),
            faster("1,024 x 4 KiB", direction, "batch", 4),
            faster("1 x 256 MiB", direction, "loop", 0.97),
            at_most(f"1 x 4 KiB {direction}: within 1.15 x the bare call's time", single, 1.15),
        ]
    return targets


def transfers(harness: Harness) -> Section:
    rows: Rows = {
        (shape, way): harness.compare(
            "transfer", "batches", direction=way, count=count, bytes=size, rounds=rounds
        )
        for shape, (count, size, rounds) in SHAPES.items()
        for way in DIRECTIONS
    }
    pageable = {
        way: harness.compare("transfer", "pageable", direction=way, bytes=LARGE, rounds=7)
        for way in DIRECTIONS
    }
    growth = harness.compare("transfer", "growth", bytes=LARGE)
    tables = [
        table(
            "Batches between pinned and device memory: microseconds to queue and wait",
            ["Batch", *WAYS.values()],
            [[", ".join(key), *named_cells(got, list(WAYS), ",.1f")] for key, got in rows.items()],
        ),
        table(
            "256 MiB of pageable memory: microseconds",
            ["Direction", "gov", "The driver"],
            [[way, *named_cells(got, ["gov", "loop"], ",.0f")] for way, got in pageable.items()],
        ),
        table(
            "Pinning 256 MiB: microseconds",
            ["Pinned by", "Time", "Longest small copy on another thread meanwhile"],
            [
                [label, *named_cells(growth, [key, f"{key}_stall"], ",.0f")]
                for key, label in (("gov", "gov"), ("driver", "cuMemHostAlloc"))
            ],
        ),
    ]
    staged = ratio(pageable["up"], "loop", "gov")
    claim = "256 MiB pageable, up: 2.5 x the speed of the driver"
    return Section(tables, [*batch_targets(rows), at_least(claim, staged, 2.5)])
