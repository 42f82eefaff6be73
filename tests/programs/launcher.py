"""Installs the wheel outside the checkout, and runs programs there, plainly or through gov run."""

import contextlib
import csv
import os
import re
import shutil
import signal
import site
import socket
import subprocess
import time
import venv
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent

# These would lead a program into the checkout, or change an allocator behind the test's back.
DROPPED = ("GOV_", "PYTHON", "PYTORCH_", "PYTEST_", "MALLOC_PERTURB_")
SETTINGS = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": "1",
    "HF_HUB_OFFLINE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    # The programs share the cores.
    "OMP_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCH_SYMBOLIZE_MODE": "dladdr",
    # Otherwise the compiler picks among reductions by timing them, and their bits differ.
    "TORCHINDUCTOR_DETERMINISTIC": "1",
}


@dataclass(frozen=True)
class Job:
    """One run of one program. Tests that name the same job share its outcome."""

    program: str  # its path from this folder, with no suffix
    on_gov: bool = True
    needs: tuple[str, ...] = ("torch",)
    ranks: int = 0  # of torchrun
    limit: str = ""
    compiler: str = ""  # CXX; such a job starts with an empty cache
    slow: bool = False  # it should start early


@dataclass(frozen=True)
class Outcome:
    job: Job
    folder: Path
    status: int | None  # None after the time-out
    seconds: float
    output: str

    def __str__(self) -> str:
        side = "through gov run" if self.job.on_gov else "plainly"
        end = "was stopped" if self.status is None else f"gave status {self.status}"
        tail = "\n".join(line[:1000] for line in self.output.splitlines()[-40:])
        return f"{self.job.program}, run {side}, {end} after {self.seconds:.0f} s:\n{tail}"

    def printed(self, label: str) -> list[str]:
        return sorted(re.findall(rf"^{label} (\w+)$", self.output, re.MULTILINE))

    def remarks(self) -> list[str]:
        """What gov said, apart from where its traces are.

        No program mentions gov, and Python indents the line of source that follows a warning.
        """
        return re.findall(r"^(?!\s|gov: wrote the trace ).*\bgov\b.*$", self.output, re.MULTILINE)

    def traced_tags(self) -> list[set[str]]:
        """For each trace that has allocations, their tags."""
        traces = (path.read_text().splitlines() for path in self.folder.glob("trace-*.csv"))
        rows = map(csv.DictReader, traces)
        tags = ({row["Tag"] for row in each if row["Action"] == "allocate"} for each in rows)
        return [each for each in tags if each]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def stop(process: subprocess.Popen[bytes], first: signal.Signals) -> None:
    """Ends the group that `process` leads."""
    for number in first, signal.SIGKILL:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(5)


class Launcher:
    def __init__(self, root: Path, wheel: Path, timeout: float, traces: bool) -> None:
        self.root, self.timeout, self.traces = root, timeout, traces
        self.python, self.gov = root / "venv/bin/python", root / "venv/bin/gov"
        kept = {key: value for key, value in os.environ.items() if not key.startswith(DROPPED)}
        self.environment = {"XDG_CACHE_HOME": str(root / "cache"), **kept, **SETTINGS}
        self.environment["PATH"] = f"{self.python.parent}:{os.environ['PATH']}"
        self._install(wheel)

    def _install(self, wheel: Path) -> None:
        folder = self.root / "venv"
        venv.create(folder, symlinks=True)
        # The frameworks may be in a virtual environment, which system_site_packages would not show.
        (packages,) = folder.glob("lib/python*/site-packages")
        (packages / "frameworks.pth").write_text(
            "".join(f"import site; site.addsitedir({each!r})\n" for each in site.getsitepackages())
        )
        options = "--quiet", "--no-index", "--no-deps", "--ignore-installed"
        self.call(self.python, "-m", "pip", "install", *options, wheel)

    def call(self, *command: object) -> str:
        """Runs a command that must succeed, and gives its standard output."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.root,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=self.timeout,
        )
        printed = done.stdout + done.stderr
        assert done.returncode == 0, f"{done.args} gave status {done.returncode}:\n{printed}"
        return done.stdout

    def _command(self, job: Job, script: Path) -> list[str]:
        command = [str(self.python), script.name]
        if job.ranks:
            place = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
            command[1:1] = "-m", "torch.distributed.run", f"--nproc-per-node={job.ranks}", *place
        if not job.on_gov:
            return command
        options = ["--limit", job.limit] if job.limit else []
        if self.traces:
            options += "--trace", str(script.with_name("trace-%p.csv"))
        return [str(self.gov), "run", *options, "--", *command]

    def run(self, job: Job, number: int) -> Outcome:
        folder = self.root / f"{number}-{Path(job.program).name}"
        folder.mkdir()
        script = Path(shutil.copy(HERE / f"{job.program}.py", folder))
        shutil.copy(HERE / "ordinary/results.py", folder)
        environment = self.environment | {"TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor")}
        if job.compiler:
            environment |= {
                "CXX": job.compiler,
                "XDG_CACHE_HOME": str(folder / "cache"),
                "COMPILER_LOG": str(folder / "compiler.log"),
            }
        log, start, status = folder / "output.log", time.monotonic(), None
        with log.open("wb") as output:
            process = subprocess.Popen(
                self._command(job, script),
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            status = process.wait(self.timeout)
        except subprocess.TimeoutExpired:
            # An abort makes Python print its stacks, but torchrun must live to end its ranks.
            stop(process, signal.SIGTERM if job.ranks else signal.SIGABRT)
        seconds = time.monotonic() - start
        return Outcome(job, folder, status, seconds, log.read_text(errors="replace"))
