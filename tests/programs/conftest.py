"""Starts the jobs of all the selected tests side by side. A test then waits for its own."""

import ctypes
import importlib.util
import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest
from launcher import HERE, Job, Launcher, Outcome

SKIPPED = 77  # to Meson


def pytest_addoption(parser: pytest.Parser) -> None:
    cores = len(os.sched_getaffinity(0))
    parser.addoption("--side", choices=["gov", "plain"], help="run one side, and compare nothing")
    parser.addoption("--jobs", type=int, default=cores, help="how many programs run at once")
    parser.addoption("--seconds", type=float, default=90, help="each program's time-out")
    parser.addoption("--untraced", action="store_true", help="a trace turns the warm path off")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "runs(*jobs): the jobs whose outcomes the test gets")


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus == 0 and not reporter.stats.get("passed"):
        session.exitstatus = SKIPPED


def jobs_of(item: pytest.Item) -> list[Job]:
    side = item.config.getoption("--side")
    jobs = item.get_closest_marker("runs").args
    return [job for job in jobs if side in (None, "gov" if job.on_gov else "plain")]


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    gpu = has_gpu()
    for item in items:
        needs = [name for job in jobs_of(item) for name in job.needs]
        missing = [name for name in needs if not importlib.util.find_spec(name)]
        if missing or not gpu:
            reason = f"*** NOT RUN: this needs {missing[0] if gpu else 'a GPU'}"
            item.add_marker(pytest.mark.skip(reason=reason))
        elif not jobs_of(item):
            item.add_marker(pytest.mark.skip(reason="*** NOT RUN: --side leaves it out"))


def has_gpu() -> bool:
    """This also keeps the driver loaded, so that no program waits for the GPU to start again."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def find_wheel() -> Path:
    if named := os.environ.get("GOV_WHEEL"):
        if not Path(named).is_file():
            pytest.exit(
                f"GOV_WHEEL names {named}, which is not a file", pytest.ExitCode.USAGE_ERROR
            )
        return Path(named).resolve()
    printed = subprocess.check_output([HERE.parents[1] / "tools/dev", "wheel"], text=True)
    return HERE.parents[1] / printed.splitlines()[-1]


@pytest.fixture(scope="session")
def launcher(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Launcher:
    option = request.config.getoption
    root = tmp_path_factory.mktemp("programs")
    return Launcher(root, find_wheel(), option("--seconds"), traces=not option("--untraced"))


def starting_order(jobs: list[Job]) -> list[Job]:
    """Jobs that build gov's back end go first, and plain ones fill the time that this takes."""
    builders = [job for job in jobs if job.compiler]
    builders += [job for job in jobs if job.on_gov and "torch" in job.needs and not job.compiler][
        :1
    ]
    return sorted(jobs, key=lambda job: (job not in builders, job.on_gov, not job.slow))


@pytest.fixture(scope="session")
def started(
    request: pytest.FixtureRequest, launcher: Launcher
) -> Iterator[dict[Job, Future[Outcome]]]:
    items = [item for item in request.session.items if not item.get_closest_marker("skip")]
    jobs = starting_order(list(dict.fromkeys(job for item in items for job in jobs_of(item))))
    threads = ThreadPoolExecutor(request.config.getoption("--jobs"))
    yield {job: threads.submit(launcher.run, job, number) for number, job in enumerate(jobs)}
    threads.shutdown(cancel_futures=True)


@pytest.fixture
def outcomes(request: pytest.FixtureRequest, started: dict[Job, Future[Outcome]]) -> list[Outcome]:
    return [started[job].result() for job in jobs_of(request.node)]


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Shows a failure at once, in case the whole run is cut short."""
    if report.failed:
        print(f"\n=== {report.nodeid}\n{report.longreprtext}", flush=True)
