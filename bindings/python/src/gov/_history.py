"""Works out one GPU's allocations and frees from the data of a PyTorch memory snapshot.

A snapshot has the blocks that existed when it was taken, and a history of the latest events, which
may start at any point in the run. A block was live before that point if the first that the history
says of its address is a free, or if it is live at the end and the history never mentions it.

A pickle can refer to one object many times. Nothing here walks a shared list more than once, so
that a small file cannot ask for endless work.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

Kind = TypeVar("Kind")

_KIND_NAMES = {dict: "a dictionary", list: "a list", str: "a string", int: "a whole number"}
_FREES = ("free_requested", "free_completed")
_LONGEST_TAG, _LONGEST_PATH = 200, 1024
_EARLIER = "(before the history)"


class SnapshotError(ValueError):
    """The data is not a snapshot, or lacks the GPU that was asked for."""


class Row(NamedTuple):
    action: str  # as gov's log has it
    address: int
    nbytes: int
    stream: int
    tag: str = ""
    time_us: int | None = None


@dataclass(frozen=True)
class History:
    rows: list[Row]
    warnings: list[str]


def _expect(value: object, kind: type[Kind], where: str) -> Kind:
    if type(value) is not kind:
        found = "missing" if value is None else _KIND_NAMES.get(type(value), type(value).__name__)
        raise SnapshotError(f"{where} should be {_KIND_NAMES[kind]}, but is {found}")
    return value


def _number(record: dict[str, Any], key: str, where: str, default: int | None = None) -> int:
    value = _expect(record.get(key, default), int, f"{where}[{key!r}]")
    if not 0 <= value < 2**64:
        raise SnapshotError(f"{where}[{key!r}] should be from 0 to 2**64 - 1")
    return value


def _stream(record: dict[str, Any], where: str) -> int:
    # PyTorch writes the handle as a signed number.
    return _expect(record.get("stream", 0), int, f"{where}['stream']") % 2**64


def _records(items: object, where: str) -> Iterator[tuple[dict[str, Any], str]]:
    for index, item in enumerate(_expect(items, list, where)):
        place = f"{where}[{index}]"
        yield _expect(item, dict, place), place


class _Tags:
    """Names the innermost line of Python that is not PyTorch's own, or else the innermost."""

    def __init__(self) -> None:
        self._of_stack: dict[int, str] = {}
        self._ranks: dict[str, int] = {}

    def of(self, record: dict[str, Any], where: str) -> str:
        if not (frames := record.get("frames")):
            return ""
        if id(frames) not in self._of_stack:
            self._of_stack[id(frames)] = self._choose(frames, f"{where}['frames']")
        return self._of_stack[id(frames)]

    def _choose(self, frames: object, where: str) -> str:
        chosen, best = None, 0
        for frame in _expect(frames, list, where):
            if type(frame) is not dict or type(file := frame.get("filename")) is not str:
                raise SnapshotError(f"{where} should have only dictionaries with a 'filename'")
            if (file := file[-_LONGEST_PATH:]) not in self._ranks:
                is_python = file.endswith(".py") or file.startswith(("<ipython", "<string>"))
                self._ranks[file] = is_python * (1 if "/torch/" in file else 2)
            if self._ranks[file] > best:
                chosen, best = frame, self._ranks[file]
            if best == 2:
                break
        if chosen is None:
            return ""
        file = chosen["filename"][-_LONGEST_TAG:].rpartition("/")[2]
        line = _expect(chosen.get("line", 0), int, f"a 'line' in {where}")
        name = _expect(chosen.get("name", ""), str, f"a 'name' in {where}")
        return f"{file}:{line} {name[:_LONGEST_TAG]}"[:_LONGEST_TAG].strip()


def _live_blocks(segments: object, tags: _Tags) -> dict[int, list[Row]]:
    """The blocks that were in use when the snapshot was taken, by GPU."""
    live: dict[int, list[Row]] = {}
    walked = set()
    for segment, where in _records(segments, "segments"):
        gpu, address = _number(segment, "device", where, 0), _number(segment, "address", where)
        if (blocks := segment.get("blocks")) and id(blocks) in walked:
            raise SnapshotError(f"{where} has the very blocks of an earlier segment")
        walked.add(id(blocks))
        for block, place in _records(blocks, f"{where}['blocks']"):
            # Older versions give neither a block's address nor the size that was asked for.
            address, size = _number(block, "address", place, address), _number(block, "size", place)
            if _expect(block.get("state"), str, f"{place}['state']").startswith("active"):
                nbytes, stream = _number(block, "requested_size", place, 0), _stream(segment, where)
                row = Row("allocate", address, nbytes or size, stream, tags.of(block, place))
                live.setdefault(gpu, []).append(row)
            address += size
    return live


def _events(trace: object, where: str, tags: _Tags) -> list[Row]:
    entries = [
        (_expect(entry.get("action"), str, f"{place}['action']"), entry, place)
        for entry, place in _records(trace, where)
    ]
    # Other streams can use a block until its free completes, and a log cannot say so in any other
    # way. The request counts only if the recording was told to skip completions.
    completes = any(action == "free_completed" for action, _, _ in entries)
    names = {"alloc": "allocate", _FREES[completes]: "free", "oom": "allocate failure"}
    return [
        Row(
            names[action],
            0 if action == "oom" else _number(entry, "addr", place),
            _number(entry, "size", place),
            _stream(entry, place),
            "" if action in _FREES else tags.of(entry, place),
            _number(entry, "time_us", place) if "time_us" in entry else None,
        )
        for action, entry, place in entries
        if action in names
    ]


def _live_before(events: list[Row], live_at_end: list[Row]) -> list[Row]:
    first: dict[int, Row] = {}
    for event in events:
        first.setdefault(event.address, event)
    rows = [row for row in live_at_end if row.address not in first]
    rows += [row for row in first.values() if row.action == "free"]
    return sorted(
        row._replace(action="allocate", tag=row.tag or _EARLIER, time_us=None) for row in rows
    )


def _traces(snapshot: dict[str, Any]) -> dict[int, list[Any]]:
    """By GPU. Taking a snapshot is itself an event, so a trace that has no other is left out."""
    traces, walked = {}, set()
    for gpu, trace in enumerate(_expect(snapshot.get("device_traces", []), list, "device_traces")):
        where = f"device_traces[{gpu}]"
        if trace and id(trace) in walked:
            raise SnapshotError(f"{where} is the very history of an earlier GPU")
        walked.add(id(trace))
        if any(entry.get("action") != "snapshot" for entry, _ in _records(trace, where)):
            traces[gpu] = trace
    return traces


def _listed(gpus: list[int]) -> str:
    return ", ".join(map(str, gpus[:16])) + (", ..." if len(gpus) > 16 else "")


def read_history(snapshot: object, gpu: int | None) -> History:
    """With no `gpu` it takes the one with the most events or, failing that, the most blocks."""
    if type(snapshot) is list:  # as torch.cuda.memory_snapshot() gives
        snapshot = {"segments": snapshot}
    if type(snapshot) is not dict or "segments" not in snapshot:
        raise SnapshotError(
            "this pickle is not a PyTorch memory snapshot, which is a dictionary with 'segments'; "
            "torch.cuda.memory._dump_snapshot writes one"
        )
    tags, warnings = _Tags(), []
    live, traces = _live_blocks(snapshot["segments"], tags), _traces(snapshot)
    if not (used := sorted({*live, *traces})):
        raise SnapshotError(
            "the snapshot has no blocks and no history; take it while a GPU is in use"
        )
    if gpu is None:
        gpu = max(used, key=lambda each: (len(traces.get(each, [])), len(live.get(each, []))))
        if len(used) > 1:
            warnings.append(
                f"the snapshot has GPUs {_listed(used)}, and only the busiest, GPU {gpu}, is read; "
                "choose another with: python3 -m gov.snapshot --gpu N SNAPSHOT run.csv"
            )
    elif gpu not in used:
        raise SnapshotError(f"the snapshot has nothing on GPU {gpu}, only on {_listed(used)}")

    events = _events(traces.get(gpu, []), f"device_traces[{gpu}]", tags)
    earlier = _live_before(events, live.get(gpu, []))
    amount = f"{len(earlier):,} in all, of {sum(row.nbytes for row in earlier):,} bytes"
    if not events:
        warnings.append(
            f"the snapshot has no history for GPU {gpu}, so the log has only the blocks that were "
            f"live ({amount}); call torch.cuda.memory._record_memory_history() before the work"
        )
    elif earlier:
        warnings.append(
            "the history starts mid-run, so the log first allocates the blocks that were live "
            f"by then ({amount})"
        )
    return History(earlier + events, warnings)
