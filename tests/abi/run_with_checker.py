"""Runs a test module of this folder, or counts as skipped if the checker cannot run here."""

import importlib.util
import os
import shutil
import sys
import unittest
from pathlib import Path

from checker.library import has_debug_information

EXIT_SKIPPED = 77


def missing() -> str | None:
    if not all(map(shutil.which, ["abidiff", "git"])) or not importlib.util.find_spec("pycparser"):
        return "abidiff, git and pycparser, which `tools/dev test abi` installs"
    if not has_debug_information(Path(os.environ["GOV_LIBRARY"])):
        return "a build with debug information"
    return None


if __name__ == "__main__":
    if need := missing():
        print(f"*** NOT RUN: the ABI check needs {need}")
        sys.exit(EXIT_SKIPPED)
    unittest.main(module=sys.argv.pop(1), verbosity=2)
