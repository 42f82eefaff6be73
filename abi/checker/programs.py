"""Runs the compilers and binutils."""

import os
import shlex
import subprocess
from pathlib import Path

CC = shlex.split(os.environ.get("CC") or "cc")
CXX = shlex.split(os.environ.get("CXX") or "c++")


class CheckError(Exception):
    """The check could not be made, which is not the same as a break."""


def attempt(*command: str | Path, stdin: str = "", **env: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            input=stdin,
            env={**os.environ, "LC_ALL": "C", **env},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CheckError(f"could not run {command[0]}: {error}") from error


def run(*command: str | Path, stdin: str = "") -> str:
    done = attempt(*command, stdin=stdin)
    if done.returncode != 0:
        raise CheckError(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout
