import copy
import os
import pickle
import sys
from pathlib import Path

import pytest

import gov

DEVICE = os.environ.get("GOV_TEST_DEVICE", "host")
SKIPPED = 77  # to Meson


def pytest_addoption(parser):
    parser.addoption("--gov-command", help="the gov command, from the build folder")


def pytest_sessionfinish(session, exitstatus):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus == 0 and not reporter.stats.get("passed"):
        session.exitstatus = SKIPPED


@pytest.fixture(scope="session", autouse=True)
def device():
    if DEVICE == "cuda":
        try:
            gov.device_count()
        except gov.Error as error:
            pytest.skip(f"*** NOT RUN: this needs a GPU: {error}")
    return "host" if DEVICE == "host" else "cuda:0"


@pytest.fixture(scope="session")
def on_fake():
    if DEVICE != "fake":
        pytest.skip("this runs on the fake driver")


@pytest.fixture(scope="session")
def on_driver():
    if DEVICE == "host":
        pytest.skip("this runs on a CUDA driver")


@pytest.fixture(scope="session")
def command(request):
    return Path(os.environ["GOV_TEST_BUILD"], request.config.getoption("--gov-command"))


@pytest.fixture
def provider(device):
    return gov.Provider(device, limit=64 << 20, name="tested")


@pytest.fixture
def unraisable(monkeypatch):
    """The types of the exceptions that had no caller to go to."""
    kinds = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: kinds.append(report.exc_type))
    return kinds


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(params=[copy.copy, copy.deepcopy, through_pickle])
def clone(request):
    return request.param
