"""The converter of PyTorch's memory snapshots, alone and as the gov command runs it."""

import contextlib
import csv
import gzip
import io
import json
import os
import pickle
import pickletools
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from gov import _unpickle, snapshot

MIB = 1 << 20
A, B, C, D = (0x7F00_0000_0000 + index * 4 * MIB for index in range(4))
FRAMES = [
    {"filename": "??", "line": 0, "name": "torch::unwind::unwind()"},
    {"filename": "/venv/site-packages/torch/nn/modules/linear.py", "line": 134, "name": "forward"},
    {"filename": "/home/me/train.py", "line": 12, "name": "step"},
    {"filename": "/home/me/train.py", "line": 40, "name": "<module>"},
]


def event(action, address, size=MIB, **more):
    return {"action": action, "addr": address, "size": size, "stream": 0, "frames": FRAMES} | more


def freed(address, size=MIB):
    return [event("free_requested", address, size), event("free_completed", address, size)]


def segment(address, *states, **more):
    blocks = [
        {"address": address + index * MIB, "size": MIB, "requested_size": 1000, "state": state}
        for index, state in enumerate(states)
    ]
    return {"address": address, "stream": 0, "segment_pool_id": (0, 0), "blocks": blocks} | more


def snapshot_of(*traces, segments=()):
    return {"segments": list(segments), "device_traces": list(traces)}


# A is freed with no allocation, and B is never mentioned, so both are older than the history.
WRAPPED = snapshot_of(
    [event("segment_alloc", C), event("alloc", C, 2 * MIB), *freed(A), event("alloc", A, 3 * MIB)],
    segments=[segment(A, "active_allocated"), segment(B, "active_allocated", "inactive")],
)


@pytest.fixture
def convert(tmp_path, capsys):
    """Gives the exit status, the log's rows and the messages."""

    def run(contents, *options):
        source, log = tmp_path / "in.pickle", tmp_path / "out.csv"
        source.write_bytes(contents if isinstance(contents, bytes) else pickle.dumps(contents))
        log.unlink(missing_ok=True)
        status = snapshot.main([*options, str(source), str(log)])
        rows = list(csv.DictReader(io.StringIO(log.read_text("utf-8")))) if log.exists() else None
        return status, rows, capsys.readouterr().err

    return run


def steps(rows):
    return [(row["Action"], int(row["Pointer"], 16), int(row["Size"])) for row in rows]


def test_a_history_becomes_rows_with_streams_times_and_lines_of_code(convert):
    start = 1_760_000_000_000_000
    trace = [
        event("segment_map", A, time_us=start),
        event("alloc", A, 100, stream=0x55AA, time_us=start + 5),
        event("free_requested", A, 100, stream=0x55AA, time_us=start + 6),
        {"action": "oom", "size": 9 * MIB, "stream": 0, "device_free": 1, "time_us": start},
        event("free_completed", A, 100, stream=0x55AA, time_us=start + 3_723_000_012),
        event("snapshot", 0),
    ]
    status, rows, messages = convert(snapshot_of(trace))
    assert (status, messages) == (0, "")
    assert [list(row.values()) for row in rows] == [
        ["allocate", hex(A), "100", "0x55aa", "train.py:12 step", "00:00:00.000000"],
        ["allocate failure", "0x0", str(9 * MIB), "0x0", "", "00:00:00.000000"],
        ["free", hex(A), "100", "0x55aa", "", "01:02:03.000007"],
    ]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("protocol", range(6))
def test_blocks_from_before_the_history_come_first(convert, protocol, pack):
    _, rows, messages = convert(pack(pickle.dumps(WRAPPED, protocol)))
    assert steps(rows) == [
        ("allocate", A, MIB),
        ("allocate", B, 1000),
        ("allocate", C, 2 * MIB),
        ("free", A, MIB),
        ("allocate", A, 3 * MIB),
    ]
    assert rows[0]["Tag"] == "(before the history)"
    assert f"2 in all, of {MIB + 1000:,} bytes" in messages


def test_a_block_that_awaits_its_free_is_still_live(convert):
    trace = [event("free_requested", A), event("alloc", B), *freed(B)]
    _, rows, _ = convert(snapshot_of(trace, segments=[segment(A, "active_pending_free")]))
    assert steps(rows) == [("allocate", A, 1000), ("allocate", B, MIB), ("free", B, MIB)]


def test_requests_stand_in_for_completions_that_were_not_recorded(convert):
    _, rows, _ = convert(snapshot_of([event("alloc", A), event("free_requested", A)]))
    assert steps(rows) == [("allocate", A, MIB), ("free", A, MIB)]


@pytest.mark.parametrize("wrap", [list, lambda segments: snapshot_of([], segments=segments)])
def test_with_no_history_the_live_blocks_are_the_log(convert, wrap):
    old = {
        "address": B,
        "blocks": [{"size": 512, "state": s} for s in ("inactive", "active_allocated")],
    }
    _, rows, messages = convert(wrap([segment(A, "inactive", "active_allocated"), old]))
    assert steps(rows) == [("allocate", A + MIB, 1000), ("allocate", B + 512, 512)]
    assert "_record_memory_history" in messages


def test_of_several_gpus_the_busiest_is_read_unless_one_is_named(convert):
    traces = [event("snapshot", 0)] * 5, [event("alloc", A)], [event("alloc", B), *freed(B)]
    several = snapshot_of(*traces, segments=[segment(D, "active_allocated", device=1)])
    _, rows, messages = convert(several)
    assert steps(rows) == [("allocate", B, MIB), ("free", B, MIB)]
    assert "GPUs 1, 2, and only the busiest, GPU 2" in messages
    assert steps(convert(several, "--gpu=1")[1]) == [("allocate", D, 1000), ("allocate", A, MIB)]
    assert "nothing on GPU 0, only on 1, 2" in convert(several, "--gpu=0")[2]


def test_a_name_in_a_frame_stays_one_harmless_cell(convert):
    frames = [{"filename": '=a,"b"\n\x1b.py', "line": 1, "name": "é\ud800" + "x" * 999}]
    _, (row,), _ = convert(snapshot_of([event("alloc", A, frames=frames)]))
    assert row["Tag"].startswith('\'=a,"b"  .py:1 é')
    assert len(row["Tag"]) < 256


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_is_read_as_python_reads_it(protocol):
    shared = {"numbers": [0, 255, 65535, -1, 2**31, -(2**70), 1.5], "others": [None, True, "é\n\\"]}
    frames = [{"key": str(each)} for each in range(1500)]
    value = [shared, frames, frames[:], frames[20:], frames[20:], shared, "x" * 300]
    for data in (
        pickle.dumps(value, protocol),
        pickletools.optimize(pickle.dumps(value, protocol)),
    ):
        assert _unpickle.loads(data) == value


@pytest.mark.parametrize("protocol", range(6))
def test_no_code_is_run(convert, tmp_path, protocol):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    status, rows, messages = convert(pickle.dumps(WRAPPED | {"extra": Payload()}, protocol))
    assert (status, rows, (tmp_path / "ran").exists()) == (2, None, False)
    assert "asks to run Python code" in messages


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_every_cut_is_named_and_no_changed_byte_gives_a_traceback(protocol):
    data = pickle.dumps(snapshot_of([event("alloc", A, frames=FRAMES[2:3])]), protocol)
    for place in range(len(data)):
        with pytest.raises(_unpickle.PickleError, match="cut short"):
            _unpickle.loads(data[:place])
        for byte in b"\0\xff(]hu":
            with contextlib.suppress(_unpickle.PickleError, snapshot.SnapshotError):
                changed = _unpickle.loads(data[:place] + bytes([byte]) + data[place + 1 :])
                snapshot.read_history(changed, None)


# As a key, these 2**200 tuples could never be hashed.
TUPLE_TREE = b"".join(b"q%ch%c\x86" % (index, index) for index in range(200))

BAD = {
    "the file is empty": b"",
    "not a pickle": b"Action,Pointer,Size\n",
    "zip archive": b"PK\3\4",
    "gzip data is cut short": gzip.compress(pickle.dumps(WRAPPED))[:-20],
    "gzip data is damaged": gzip.compress(pickle.dumps(WRAPPED))[:-8] + bytes(8),
    "gzipped twice": gzip.compress(gzip.compress(b"")),
    "unpacks to over": gzip.compress(bytes(MIB)) * 65,
    "several pickles": pickle.dumps(WRAPPED) * 2,
    "memo index": b"\x80\2]r\xff\xff\xff\xff.",
    "cut short after": b"\x80\4X\xff\xff\xff\xff.",
    "nested or empty containers": b"\x80\2})" + b"\x85" * 200_000 + b"Ns.",
    "not a PyTorch memory snapshot": b"\x80\2})%bNs." % TUPLE_TREE,
    "segments[0] should be a dictionary, but is a list": b"\x80\2"
    + b"]" * 9000
    + b"a" * 8999
    + b".",
    "no blocks and no history": snapshot_of([]),
    "device_traces should be a list, but is a string": {"segments": [], "device_traces": "x"},
    "[0][0]['addr'] should be a whole number, but is missing": snapshot_of([{"action": "alloc"}]),
    "['size'] should be a whole number, but is float": snapshot_of([event("alloc", A, 1.5)]),
    "['size'] should be from 0": snapshot_of([event("alloc", A, -1)]),
    "['frames'] should have only": snapshot_of([event("alloc", A, frames=["x"])]),
    "very blocks of an earlier": snapshot_of(segments=[segment(A, "inactive")] * 2),
    "very history of an earlier": snapshot_of(*[[event("snapshot", 0)]] * 2),
}


@pytest.mark.parametrize("words", BAD)
def test_a_bad_file_is_named_and_no_log_is_written(convert, words):
    status, rows, messages = convert(BAD[words])
    assert (status, rows) == (2, None)
    assert words in messages


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "it's $(a); b.pickle"
    path.write_bytes(gzip.compress(pickle.dumps(WRAPPED)))
    return path


def test_the_snapshot_is_not_overwritten(file, capsys):
    before = file.read_bytes()
    assert snapshot.main([str(file), str(file)]) == 2
    assert (file.read_bytes(), "overwrite" in capsys.readouterr().err) == (before, True)


def run(*command, python=sys.executable, **options):
    # With the library out of reach, since the converter must not need it.
    environment = os.environ | {"GOV_PYTHON": python, "GOV_LIBRARY": "/no/such"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


def test_replay_takes_a_snapshot_and_imports_nothing_beside_it(command, file):
    (file.parent / "argparse.py").write_text("raise SystemExit(9)")
    done = run(command, "replay", file.name, "--device=host", "--json", cwd=file.parent)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["trace"], result["allocations"], result["unknown_frees"]) == (file.name, 4, 0)
    assert result["peak_live_bytes"] == 5 * MIB + 1000
    (warning,) = result["warnings"]
    assert "starts mid-run" in warning
    assert warning in done.stderr


def test_report_takes_a_snapshot_and_shows_its_lines_of_code(command, file):
    done = run(command, "report", file, "-o", "-")
    assert done.returncode == 0, done.stderr
    assert "train.py:12 step" in done.stdout
    assert "starts mid-run" in done.stdout


def test_the_command_gives_the_converters_refusal(command, file):
    file.write_bytes(pickle.dumps(Path()))
    done = run(command, "replay", file, "--device=host")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"gov: {file}: it asks to run Python code")


def test_without_the_package_the_command_names_one_that_works(command, file):
    done = run(command, "replay", file, "--device=host", python="/no/such")
    assert done.returncode == 2
    (line,) = (each for each in done.stderr.splitlines() if each.startswith("  python3 "))
    assert run(sys.executable, *shlex.split(line)[1:], cwd=file.parent).returncode == 0
    assert (file.parent / "run.csv").read_text().count("allocate") == 4
