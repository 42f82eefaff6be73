"""How gov run gets into the interpreters of its command, with stand-ins for PyTorch and CuPy."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

# It replaces gov's installer with one that prints its arguments, which fails before the last line.
FRAMEWORK = """
import gov
getattr(gov, __name__).install = lambda **options: print(__name__, options, state, flush=True)
state = "imported"
"""
WITHOUT_GPU = "class version: cuda = None"
TORCH, CUPY = "torch {'devices': ()} imported\n", "cupy {} imported\n"


@pytest.fixture(autouse=True)
def frameworks(environment):
    for name in ("torch", "cupy"):
        Path(name).mkdir()
        Path(name, "__init__.py").write_text(FRAMEWORK)
        Path(name, "part.py").touch()


@pytest.fixture(params=["with gov", "without gov"])
def python(request, installed, other_python):
    return installed / "python" if request.param == "with gov" else other_python


def test_each_framework_gets_gov_once_when_its_import_has_finished(call, python):
    code = """
import importlib.util, sys
assert importlib.util.find_spec("torch").loader.is_package("torch")
print("gov" in sys.modules)
import torch.part, torch
from cupy import part
print(type(torch.__loader__).__name__, type(torch.__spec__.loader).__name__)"""
    done = call("gov", "run", "--", python, "-c", code)
    assert done.stdout == f"False\n{TORCH}{CUPY}SourceFileLoader SourceFileLoader\n"


def test_nothing_is_installed_without_gov_run(call):
    done = call("python", "-c", "import sys, torch; print('_gov_run' in sys.modules)")
    assert done.stdout == "False\n"


def test_children_get_gov_however_they_start(call, other_python):
    Path("program.py").write_text("""
import multiprocessing, subprocess, sys
if __name__ == "__main__":
    for method in ("fork", "spawn", "forkserver"):
        child = multiprocessing.get_context(method).Process(target=exec, args=["import torch"])
        child.start()
        child.join()
    command = [sys.executable, "-c", "import cupy"]
    subprocess.run(command)
    subprocess.run(["env", "PYTHONPATH=" + ":".join(sys.path), *command])""")
    assert call("gov", "run", "--", other_python, "program.py").stdout == 3 * TORCH + 2 * CUPY


def test_the_wheels_interpreter_needs_no_pythonpath(call):
    assert call("gov", "run", "--", "python", "-Ec", "import torch").stdout == TORCH


def test_the_path_gains_one_folder_and_keeps_its_order(call, python, package):
    program = [python, "-c", "import sys; print(*sys.path, sep='\\n')"]
    for users in ("", "/first::/last"):
        before = call(*program, PYTHONPATH=users).stdout.splitlines()
        after = call("gov", "run", "--", *program, PYTHONPATH=users).stdout.splitlines()
        assert after == [before[0], f"{package}/_startup", *before[1:]]


def test_the_users_own_customizing_still_runs(call, other_python):
    Path("mine").mkdir()
    for name in ("sitecustomize", "usercustomize"):
        Path(f"mine/{name}.py").write_text("is_mine = True")
    code = """
import sys, torch
print(sys.modules["sitecustomize"].is_mine, sys.modules["usercustomize"].is_mine)"""
    outside_a_venv = other_python.resolve()  # in one, there is no usercustomize
    done = call("gov", "run", "--", outside_a_venv, "-c", code, PYTHONPATH="mine")
    assert done.stdout == f"{TORCH}True True\n"


def test_a_program_that_has_no_gpu_runs_and_is_told(call, python):
    Path("torch/__init__.py").write_text(WITHOUT_GPU)
    done = call("gov", "run", "--", python, "-c", "import torch; print('ran')")
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "gov: torch keeps its own allocator: gov.torch.install() needs" in done.stderr
    assert "nothing in the program used gov" in done.stderr


def test_a_program_may_have_its_own_module_called_gov(call, python):
    Path("torch/__init__.py").write_text(WITHOUT_GPU)
    Path("gov.py").write_text("whose = 'mine'")
    done = call("gov", "run", "--", python, "-c", "import torch, gov; print(gov.whose)")
    assert done.stdout == "mine\n"
    assert "gov.torch.install() needs" in done.stderr


def test_a_framework_that_is_missing_or_broken_fails_as_usual(call, other_python):
    shutil.rmtree("cupy")
    Path("torch/__init__.py").write_text("raise OSError('broken')")
    for name, error in [("cupy", "No module named 'cupy'"), ("torch", "OSError: broken")]:
        done = call("gov", "run", "--", other_python, "-c", f"import {name}")
        assert done.returncode == 1
        assert error in done.stderr


def test_it_works_from_an_installed_prefix_or_says_what_is_missing(call, other_python, tmp_path):
    install = [os.environ.get("MESON", "meson"), "install", "--no-rebuild", "--quiet", "--destdir"]
    subprocess.run([*install, tmp_path / "root"], cwd=os.environ["GOV_TEST_BUILD"], check=True)
    (command,) = tmp_path.glob("root/**/bin/gov")
    code = "import torch; from gov._library import *; print(library_file(), include_folder())"
    program = [command, "run", "--", other_python, "-c", code]
    library, headers = map(Path, call(*program).stdout.removeprefix(TORCH).split())
    assert library.is_relative_to(command.parents[1])
    assert headers == command.parents[1] / "include"

    (library.parent / "gov-python").rename("moved")
    refused = call(*program)
    assert refused.returncode == 2
    assert f"Python package is missing from {library.parent}/gov-python" in refused.stderr
    assert call(*program, PYTHONPATH="moved").stdout.startswith(TORCH)
