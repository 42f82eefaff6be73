"""Workers that are alive at once and work when asked. workers/turns.py is their side."""

import contextlib
import json
import select
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator

from harness import WORKER_TIMEOUT_SECONDS, Contender, Figures, Harness


class Member:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        # A file, since a pipe that nobody reads would fill and stop the worker.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
        )

    def send(self, request: str, *arguments: object) -> None:
        assert self._process.stdin
        # A worker that has ended is reported by `receive`.
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps([request, *arguments]).encode() + b"\n")

    def receive(self, timeout: float) -> Figures:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], timeout)[0]:
            self._process.kill()
            raise subprocess.SubprocessError(f"no answer in {timeout} s: {self._logged()}")
        if not (line := self._process.stdout.readline()):
            status = self._process.wait(timeout)
            raise subprocess.SubprocessError(f"exit status {status}: {self._logged()}")
        figures: Figures = json.loads(line)
        return figures

    def dismiss(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def close(self, timeout: float) -> str | None:
        """Waits for the end of a dismissed worker. Gives what was wrong with it, if anything."""
        with self._log, self._process:
            try:
                status = self._process.wait(timeout)
            except subprocess.TimeoutExpired:
                self._process.kill()
                return f"it did not end in {timeout} s"
            return f"exit status {status}: {self._logged()}" if status else None

    def _logged(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace").strip()[-3000:]


class Team:
    """A worker that fails is reported and leaves the team, and the others go on."""

    def __init__(self, harness: Harness, workload: str) -> None:
        self._harness, self._workload = harness, workload
        self.timeout: float = WORKER_TIMEOUT_SECONDS
        self.members: dict[Contender, Member] = {}

    def at_once(self, request: str, *arguments: object) -> dict[Contender, Figures]:
        for member in self.members.values():
            member.send(request, *arguments)
        return {each: got for each in list(self.members) if (got := self._answer(each)) is not None}

    def ask(self, contender: Contender, request: str, *arguments: object) -> Figures | None:
        if contender not in self.members:
            return None
        self.members[contender].send(request, *arguments)
        return self._answer(contender)

    def in_turn(self, request: str, *arguments: object, first: int = 0) -> dict[Contender, Figures]:
        """Only one works at a time, from the one at `first` round to the one before it."""
        order = deque(self.members)
        order.rotate(-first)
        answers = {each: self.ask(each, request, *arguments) for each in order}
        return {each: got for each, got in answers.items() if got is not None}

    def close(self) -> None:
        for member in self.members.values():
            member.dismiss()
        for each, member in self.members.items():
            if problem := member.close(self.timeout):
                self._harness.fail(f"{each.key} {self._workload}", problem)

    def _answer(self, contender: Contender) -> Figures | None:
        try:
            return self.members[contender].receive(self.timeout)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            self._harness.fail(f"{contender.key} {self._workload}", error)
            member = self.members.pop(contender)
            member.dismiss()
            member.close(self.timeout)
            return None


@contextlib.contextmanager
def start_team(harness: Harness, contenders: list[Contender], workload: str) -> Iterator[Team]:
    with contextlib.closing(Team(harness, workload)) as team:
        for each in contenders:
            if harness.admits(each, workload):
                team.members[each] = Member(harness.command(each, {}), harness.environment(each))
        yield team
