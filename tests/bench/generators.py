"""Writes the trace of a made-up program whose shapes never repeat to standard output.

The same arguments give the same trace. README.md says what each program stands for.
"""

import argparse
import heapq
import random
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TextIO

KIB, MIB, GIB = 2**10, 2**20, 2**30


@dataclass(frozen=True, order=True)
class Buffer:
    number: int
    size: int
    stream: int


class _Enough(Exception):  # noqa: N818 - it is the normal end
    pass


class Program(random.Random):
    """The source of a program's choices, and the allocator that writes down its calls."""

    def start(self, output: TextIO, allocations: int) -> None:
        self._output, self._allocations, self._made = output, allocations, 0
        self.live = 0
        output.write("Thread,Time,Action,Pointer,Size,Stream\n")

    def _write(self, action: str, buffer: Buffer, stream: int) -> None:
        self._output.write(
            f"1,00:00:00.000000,{action},{buffer.number:#x},{buffer.size},{stream:#x}\n"
        )

    def take(self, size: float, stream: int = 1) -> Buffer:
        if self._made == self._allocations:
            raise _Enough
        self._made += 1
        buffer = Buffer(self._made, max(1, int(size)), stream)
        self.live += buffer.size
        self._write("allocate", buffer, stream)
        return buffer

    def give(self, *buffers: Buffer, stream: int = 0) -> None:
        """Frees on the stream that allocated, unless another is named."""
        for buffer in buffers:
            self.live -= buffer.size
            self._write("free", buffer, stream or buffer.stream)

    def replace(self, old: Buffer, size: float) -> Buffer:
        """As an operation does that reads one buffer and writes the next."""
        new = self.take(size, old.stream)
        self.give(old)
        return new

    def between(self, least: float, most: float) -> int:
        """Each doubling is equally likely."""
        return int(least * (most / least) ** self.random())


def chat(program: Program) -> None:
    layers, width, batch = 6, 4 * KIB, 24
    for _ in range(layers * 4):
        program.take(48 * MIB)
    talks: deque[tuple[int, list[Buffer]]] = deque()  # the tokens to come, and each layer's cache
    while True:
        if len(talks) < batch:
            prompt = program.between(40, 6000)
            caches = []
            for _ in range(layers):
                scores = program.take(prompt * min(prompt, 1024) * 16)
                caches.append(program.take(prompt * width * 2))
                program.give(program.replace(scores, prompt * width * 4))
            talks.append((program.between(4, 120), caches))
        to_come, caches = talks.popleft()
        caches = [program.replace(cache, cache.size + width * 2) for cache in caches]
        program.give(program.take(50_000 * 4))
        if to_come:
            talks.append((to_come - 1, caches))
        else:
            program.give(*caches)


def queries(program: Program) -> None:
    results: list[list[Buffer]] = []
    while True:
        rows = program.between(200_000, 24_000_000)
        widths = program.choices((2, 4, 8), k=program.randint(3, 7))
        columns = [program.take(rows * width) for width in widths]
        for _ in range(program.randint(1, 3)):  # a filter or a join
            keys = program.take(rows * 12)
            rows = int(rows * program.uniform(0.2, 1.3))
            picked = program.replace(keys, rows * 4)
            columns = [
                program.replace(old, rows * width)
                for old, width in zip(columns, widths, strict=True)
            ]
            program.give(picked)
        results.append(columns)
        while program.live > 4 * GIB:
            program.give(*results.pop(program.randrange(len(results))))


def expiring(program: Program, size_now: Callable[[int], int], capacity: int) -> None:
    """A full cache, whose entries get random deadlines and leave in the order of those."""
    entries: list[tuple[float, Buffer]] = []
    for step in range(sys.maxsize):
        size = size_now(step)
        while entries and program.live + size > capacity:
            program.give(heapq.heappop(entries)[1])
        deadline = step + program.expovariate(1 / (len(entries) + 1))
        heapq.heappush(entries, (deadline, program.take(size)))


def blobs(program: Program) -> None:
    expiring(program, lambda _: program.between(2 * MIB, 200 * MIB), 5 * GIB)


def chunks(program: Program) -> None:
    expiring(program, lambda _: program.between(200 * KIB, 10 * MIB), 3 * GIB // 2)


def seasons(program: Program) -> None:
    bounds = [(32 * KIB, 900 * KIB)] * 6 + [(4 * MIB, 160 * MIB)]
    expiring(program, lambda step: program.between(*bounds[step // 500 % len(bounds)]), GIB)


def stages(program: Program) -> None:
    backlogs: list[deque[Buffer]] = [deque() for _ in range(4)]  # the outputs of streams 1 to 4
    while True:
        stage = program.randrange(len(backlogs) + 1)
        if stage == 0 and program.live < 2 * GIB:
            backlogs[0].append(program.take(program.between(128 * KIB, 96 * MIB)))
        elif stage != 0 and backlogs[stage - 1]:
            item = backlogs[stage - 1].popleft()
            if stage < len(backlogs):
                size = item.size * program.uniform(0.5, 1.5)
                backlogs[stage].append(program.take(size, stage + 1))
            program.give(item, stream=stage + 1)


def images(program: Program) -> None:
    for _ in range(40):
        program.take(program.between(MIB, 64 * MIB))
    while True:
        pixels = program.randint(48, 160) * program.randint(48, 160) * program.randint(1, 8)
        for _ in range(program.randint(2, 6)):
            skips = [program.take(pixels * 640)]
            for _ in range(3):
                wide = program.take(skips[-1].size * 4)
                skips.append(program.replace(wide, skips[-1].size // 2))
            state = skips.pop()
            for skip in reversed(skips):
                joined = program.replace(state, skip.size * 3)
                program.give(skip)
                state = program.replace(joined, skip.size)
            program.give(state)


def sampling(program: Program) -> None:
    prefetched: deque[Buffer] = deque()
    while True:
        prefetched.append(program.take(program.between(20_000, 600_000) * 512, 2))
        if len(prefetched) < 4:
            continue
        features = prefetched.popleft()
        saved, size = [], float(features.size)
        for _ in range(3):
            messages = program.take(size * program.uniform(1, 4))
            size /= program.uniform(2, 8)
            saved += [messages, program.take(size), program.take(size / 64)]
        for activation in reversed(saved):
            program.give(program.take(activation.size), activation)
        program.give(features, stream=1)


def merges(program: Program) -> None:
    levels: list[list[Buffer]] = [[] for _ in range(5)]
    while True:
        run = program.take(program.between(512 * KIB, 12 * MIB))
        for level in levels:
            level.append(run)
            if len(level) < program.randint(3, 6):
                break
            size = sum(each.size for each in level)
            order = program.take(size // 4)
            run = program.take(size * program.uniform(0.6, 1))
            program.give(order, *level)
            level.clear()
        else:
            program.give(run)


IN_VIEW = {each.__name__: each for each in (chat, queries, blobs, chunks, seasons, stages)}
# Do not look at how gov does on these while choosing its policy. They show whether it generalises.
HELD_OUT = {each.__name__: each for each in (images, sampling, merges)}
ALLOCATIONS = 15_000


def write_trace(name: str, output: TextIO, allocations: int = ALLOCATIONS, seed: int = 1) -> None:
    program = Program(f"{name} {seed}")
    program.start(output, allocations)
    with suppress(_Enough):
        (IN_VIEW | HELD_OUT)[name](program)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*IN_VIEW, *HELD_OUT])
    parser.add_argument("--allocations", type=int, default=ALLOCATIONS)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.allocations < 1:
        parser.error("--allocations must be 1 or more")
    write_trace(arguments.name, sys.stdout, arguments.allocations, arguments.seed)


if __name__ == "__main__":
    main()
