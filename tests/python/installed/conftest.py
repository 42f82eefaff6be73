"""These tests use gov as pip installs it. The wheel is packed from the build that runs them."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILDER = os.environ.get("GOV_TEST_PYTHON", sys.executable)


def pip(*arguments):
    command = [BUILDER, "-m", "pip", "--quiet", "--disable-pip-version-check", "--no-cache-dir"]
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run([*command, *arguments], env=environment, check=True)


def new_environment(folder):
    venv.create(folder, symlinks=True)
    return folder / "bin"


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def builder():
    """An interpreter that can call the build back end with nothing to download."""
    has_tools = subprocess.run([BUILDER, "-c", "import pip"]).returncode == 0
    if not (has_tools and shutil.which(os.environ.get("MESON", "meson"))):
        pytest.skip("*** NOT RUN: this needs Meson and pip; `tools/dev test python` provides them")
    return BUILDER


@pytest.fixture(scope="session")
def wheel(builder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    setting = f"--config-settings=build-dir={os.environ['GOV_TEST_BUILD']}"
    offline = ["--no-index", "--no-build-isolation"]
    pip("wheel", *offline, setting, "--wheel-dir", folder, ROOT / "bindings/python")
    (file,) = folder.iterdir()
    return file


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    """The bin/ of a virtual environment that has the wheel."""
    programs = new_environment(tmp_path_factory.mktemp("with-gov"))
    pip("--python", programs / "python", "install", "--no-index", wheel)
    return programs


@pytest.fixture(scope="session")
def package(installed):
    (folder,) = installed.parent.glob("lib/*/site-packages/gov")
    return folder


@pytest.fixture(scope="session")
def other_python(tmp_path_factory):
    """The interpreter of a virtual environment that lacks gov."""
    return new_environment(tmp_path_factory.mktemp("without-gov")) / "python"


@pytest.fixture
def environment(installed, tmp_path, monkeypatch):
    """Nothing in it leads back to the checkout or its build. The test runs in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return {"PATH": f"{installed}:{os.environ['PATH']}", "HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}


@pytest.fixture
def call(environment):
    def call(*command, **variables):
        options = {"capture_output": True, "text": True, "timeout": 60}
        return subprocess.run(command, env=environment | variables, **options)

    return call
