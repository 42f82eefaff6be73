"""Converts a PyTorch memory snapshot to the log that `gov replay` and `gov report` read.

It runs no code from the snapshot, and needs neither PyTorch nor gov's library.
"""

import argparse
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ._history import Row, SnapshotError, read_history
from ._unpickle import PickleError, loads

# Snapshots of gigabytes exist, so only a small file that unpacks to a huge one is refused.
_MOST_UNPACKED = 64 << 20
_MOST_EXPANSION = 300

_OTHER_FORMATS = {
    rb"\Z": "the file is empty",
    rb"PK\x03\x04": "this is a zip archive, as torch.save writes, and not a memory snapshot; "
    "unpack it, or write a snapshot with torch.cuda.memory._dump_snapshot",
    rb"\x1f\x8b": "this is gzipped twice; unpack it",
    rb"\x28\xb5\x2f\xfd|\xfd7zXZ|BZh|.{257}ustar": "this is an archive but not gzip; unpack it",
    rb"[^\x80(}\]c]": "this is not a pickle; torch.cuda.memory._dump_snapshot writes a snapshot",
}


def _unzip(packed: bytes) -> bytes:
    most, unpacked = max(_MOST_UNPACKED, _MOST_EXPANSION * len(packed)), io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            while chunk := file.read(1 << 20):
                unpacked.write(chunk)
                if unpacked.tell() > most:
                    raise SnapshotError(
                        f"it unpacks to over {_MOST_EXPANSION} times its size; "
                        "if it is a real snapshot, unpack it with gunzip first"
                    )
    except EOFError:
        raise SnapshotError("the gzip data is cut short; copy the file again") from None
    except (gzip.BadGzipFile, zlib.error):
        raise SnapshotError("the gzip data is damaged; copy the file again") from None
    return unpacked.getvalue()


def _load(path: str) -> object:
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = _unzip(data)
    for start, complaint in _OTHER_FORMATS.items():
        if re.match(start, data, re.DOTALL):
            raise SnapshotError(complaint)
    return loads(data)


@cache
def _cell(tag: str) -> str:
    """Writes a tag as gov's own log does: on one line, and never as a spreadsheet's formula."""
    text = "".join(each if each.isprintable() else " " for each in tag).strip().replace('"', '""')
    return f'"\'{text}"' if text.startswith(("=", "+", "-", "@")) else f'"{text}"'


def _lines(rows: list[Row]) -> Iterator[str]:
    start = next((row.time_us for row in rows if row.time_us is not None), None)
    yield "Action,Pointer,Size,Stream,Tag" + ("\n" if start is None else ",Time\n")
    elapsed, time = 0, ""
    for row in rows:
        if start is not None:
            elapsed = max(elapsed, (row.time_us or 0) - start)
            seconds, micros = divmod(elapsed, 1_000_000)
            time = f",{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{micros:06}"
        yield f"{row.action},{row.address:#x},{row.nbytes},{row.stream:#x},{_cell(row.tag)}{time}\n"


def _write(rows: list[Row], path: str) -> None:
    target = sys.stdout.fileno() if path == "-" else path
    with open(target, "w", encoding="utf-8", closefd=path != "-") as file:
        file.writelines(_lines(rows))


def _fail(name: str, cause: object, status: int = 2) -> int:
    print(f"gov: {name}: {cause}", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status, which means what the gov command's does."""
    parser = argparse.ArgumentParser(prog="python3 -m gov.snapshot", description=__doc__)
    parser.add_argument("snapshot", help="the pickle, plain or gzipped; - is standard input")
    parser.add_argument("log", help="the CSV file to write; - is standard output")
    parser.add_argument(
        "--gpu", type=int, metavar="N", help="the GPU to read (default: the busiest)"
    )
    asked = parser.parse_args(arguments)
    name = "standard input" if asked.snapshot == "-" else asked.snapshot
    try:
        log = Path(asked.log)
        if "-" not in (asked.snapshot, asked.log) and log.exists() and log.samefile(name):
            return _fail(name, "the log would overwrite the snapshot; name another file")
        history = read_history(_load(asked.snapshot), asked.gpu)
    except (PickleError, SnapshotError) as error:
        return _fail(name, error)
    except OSError as error:
        return _fail(name, f"cannot read: {error.strerror}")
    except MemoryError:
        return _fail(name, "there is not enough memory to read it", 3)
    for warning in history.warnings:
        print(f"gov: warning: {warning}", file=sys.stderr)
    try:
        _write(history.rows, asked.log)
    except OSError as error:
        return _fail(asked.log, f"cannot write: {error.strerror}", 3)
    return 0


if __name__ == "__main__":
    sys.exit(main())
