"""Reads a pickle of plain data. It has no way to import, build or call anything.

`pickle.Unpickler` is not safe on a stranger's file, even if it refuses every global. One large
memo index makes it fill gigabytes, and a key of nested tuples overflows the C stack or takes
forever to hash. Here the memo is sparse, a tuple is read as a list, and a dictionary keeps only the
items whose keys are short strings. So time and memory grow in step with the size of the file.
"""

import pickletools
import re
import struct
from collections.abc import Callable
from typing import Any

_NAMES = {ord(opcode.code): opcode.name for opcode in pickletools.opcodes}
_NEEDS_CODE = """GLOBAL STACK_GLOBAL INST OBJ NEWOBJ NEWOBJ_EX REDUCE BUILD EXT1 EXT2 EXT4
    PERSID BINPERSID"""

# An empty dictionary takes one byte in the file and dozens in memory. A real snapshot has over
# twice this many bytes for each list or dictionary.
_BYTES_PER_CONTAINER = 8
_FREE_CONTAINERS = 10_000
_LONGEST_KEY = 256

# A stack trace is a run of BINGET and LONG_BINGET opcodes, one for each frame.
_REFERENCE = re.compile(rb"h.|j....", re.DOTALL)
_RUN_OF_REFERENCES = re.compile(rb"(?:h.|j....){8,1000}", re.DOTALL)


class PickleError(ValueError):
    """The bytes are not a whole pickle of plain data."""


class _Reader:
    """The state of the stack machine that a pickle is a program for."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0
        self.stack: list[Any] = []
        self.below_marks: list[list[Any]] = []
        self.memo: dict[int, Any] = {}
        self.known_runs: dict[bytes, list[Any]] = {}
        self.containers_left = _FREE_CONTAINERS + len(data) // _BYTES_PER_CONTAINER

    def take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        if self.position > len(self.data):
            raise EOFError
        return self.data[start : self.position]

    def number(self, width: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(width), "little", signed=signed)

    def counted(self, width: int) -> bytes:
        return self.take(self.number(width))

    def line(self) -> bytes:
        if (end := self.data.find(b"\n", self.position)) < 0:
            raise EOFError
        return self.take(end + 1 - self.position)[:-1]

    def decimal(self) -> int:
        if len(digits := self.line().removesuffix(b"L")) > 100:
            raise ValueError
        return int(digits)

    def container(self, made: Any) -> Any:
        self.containers_left -= 1
        if self.containers_left < 0:
            raise PickleError("it has far more nested or empty containers than any snapshot")
        return made

    def mark(self) -> None:
        self.below_marks.append(self.stack)
        self.stack = self.container([])
        # Most of a snapshot is the same few stack traces over and over, so each is looked up once.
        if match := _RUN_OF_REFERENCES.match(self.data, self.position):
            if (run := match[0]) not in self.known_runs:
                indexes = (int.from_bytes(each[1:], "little") for each in _REFERENCE.findall(run))
                self.known_runs[run] = [self.memo[index] for index in indexes]
            self.stack += self.known_runs[run]
            self.position = match.end()

    def since_mark(self) -> list[Any]:
        items, self.stack = self.stack, self.below_marks.pop()
        return items

    def last(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def push(self, value: object) -> None:
        self.stack.append(value)

    def put(self, index: int) -> None:
        # Indexes are given out in order. Scattered ones could be chosen to collide in the memo.
        if index in self.memo or not 0 <= index <= len(self.data) + 255:
            raise PickleError(f"its memo index {index} is used twice, or too large for this file")
        self.memo[index] = self.stack[-1]

    def append(self, items: list[Any]) -> None:
        list.extend(self.stack[-1], items)

    def set_items(self, items: list[Any]) -> None:
        pairs = zip(items[::2], items[1::2], strict=True)
        kept = [pair for pair in pairs if type(pair[0]) is str and len(pair[0]) <= _LONGEST_KEY]
        dict.update(self.stack[-1], kept)

    def marked_dict(self) -> None:
        items = self.since_mark()
        self.push({})
        self.set_items(items)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


_OPCODES: dict[str, Callable[[_Reader], object]] = {
    "PROTO": lambda r: r.take(1),
    "FRAME": lambda r: r.take(8),
    "MARK": _Reader.mark,
    "POP": lambda r: r.stack.pop(),
    "POP_MARK": _Reader.since_mark,
    "MEMOIZE": lambda r: r.put(len(r.memo)),
    "PUT": lambda r: r.put(r.decimal()),
    "BINPUT": lambda r: r.put(r.number(1)),
    "LONG_BINPUT": lambda r: r.put(r.number(4)),
    "GET": lambda r: r.push(r.memo[r.decimal()]),
    "NONE": lambda r: r.push(None),
    "NEWTRUE": lambda r: r.push(True),
    "NEWFALSE": lambda r: r.push(False),
    "INT": lambda r: r.push(r.decimal()),
    "LONG": lambda r: r.push(r.decimal()),
    "BININT": lambda r: r.push(r.number(4, signed=True)),
    "BININT1": lambda r: r.push(r.number(1)),
    "BININT2": lambda r: r.push(r.number(2)),
    "LONG1": lambda r: r.push(r.number(r.number(1), signed=True)),
    "FLOAT": lambda r: r.push(float(r.line())),
    "BINFLOAT": lambda r: r.push(struct.unpack(">d", r.take(8))[0]),
    "UNICODE": lambda r: r.push(r.line().decode("raw-unicode-escape")),
    "SHORT_BINUNICODE": lambda r: r.push(_text(r.counted(1))),
    "BINUNICODE": lambda r: r.push(_text(r.counted(4))),
    "SHORT_BINBYTES": lambda r: r.push(r.counted(1)),
    "BINBYTES": lambda r: r.push(r.counted(4)),
    "EMPTY_LIST": lambda r: r.push(r.container([])),
    "EMPTY_TUPLE": lambda r: r.push(r.container([])),
    "EMPTY_SET": lambda r: r.push(r.container([])),
    "EMPTY_DICT": lambda r: r.push(r.container({})),
    "LIST": lambda r: r.push(r.since_mark()),
    "TUPLE": lambda r: r.push(r.since_mark()),
    "FROZENSET": lambda r: r.push(r.since_mark()),
    "DICT": _Reader.marked_dict,
    "TUPLE1": lambda r: r.push(r.container(r.last(1))),
    "TUPLE2": lambda r: r.push(r.container(r.last(2))),
    "TUPLE3": lambda r: r.push(r.container(r.last(3))),
    "APPEND": lambda r: r.append(r.last(1)),
    "APPENDS": lambda r: r.append(r.since_mark()),
    "ADDITEMS": lambda r: r.append(r.since_mark()),
    "SETITEM": lambda r: r.set_items(r.last(2)),
    "SETITEMS": lambda r: r.set_items(r.since_mark()),
}
_STEPS = {code: _OPCODES[name] for code, name in _NAMES.items() if name in _OPCODES}
_BINGET, _LONG_BINGET, _STOP = b"hj."
_read_index = struct.Struct("<I").unpack_from


def _refusal(code: int, position: int) -> PickleError:
    if (name := _NAMES.get(code)) is None:
        return PickleError(f"it is damaged or is not a pickle: byte {position} is no opcode")
    if name in _NEEDS_CODE.split():
        return PickleError(
            f"it asks to run Python code ({name} at byte {position}), which is never done; "
            "a snapshot from torch.cuda.memory._dump_snapshot has only plain data"
        )
    return PickleError(f"it has an opcode that no snapshot has ({name} at byte {position})")


def loads(data: bytes) -> object:
    reader, position = _Reader(data), 0
    memo, stack = reader.memo, reader.stack
    try:
        while position < len(data):
            code = data[position]
            # Every key refers back to an earlier one, so these two are inline for speed.
            if code == _BINGET:
                stack.append(memo[data[position + 1]])
                position += 2
            elif code == _LONG_BINGET:
                stack.append(memo[_read_index(data, position + 1)[0]])
                position += 5
            elif code == _STOP:
                if position + 1 < len(data) and data[position + 1] == data[0]:
                    raise PickleError("it has several pickles in a row; save each in its own file")
                return stack.pop()
            elif step := _STEPS.get(code):
                reader.position = position + 1
                step(reader)
                position, stack = reader.position, reader.stack
            else:
                raise _refusal(code, position)
    except PickleError:
        raise
    except (EOFError, struct.error):
        pass
    except (LookupError, TypeError, ValueError):
        if position + 1 < len(data):
            raise PickleError(f"it is damaged or is not a pickle, at byte {position}") from None
    raise PickleError(
        f"it is cut short after {len(data):,} bytes; copy it again, or dump another snapshot"
    )
