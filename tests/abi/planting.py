"""Edited copies of the headers, and releases recorded from them.

A break is planted in the past: the baseline is edited, so that today's library is the one that
changed. The check then sees the real library and its debug information, and nothing is rebuilt.
"""

import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from checker.baseline import record
from checker.facts import measure
from checker.headers import Headers
from checker.library import Exports, read_exports

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = Path(os.environ["GOV_LIBRARY"]).resolve()

# A header's name or client.c, a pattern that occurs once in it, and the replacement.
Edit = tuple[str, str, str]


def declare(text: str) -> Edit:
    return ("tag.h", "GOV_END_DECLS", f"{text}\nGOV_END_DECLS")


class Planting(unittest.TestCase):
    def new_folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="gov-abi-")
        self.addCleanup(shutil.rmtree, folder)
        return Path(folder).resolve()

    def edited(self, *edits: Edit) -> Headers:
        include = self.new_folder()
        shutil.copytree(ROOT / "include/gov", include / "gov")
        shutil.copy(ROOT / "abi/client.c", include)
        for name, pattern, replacement in edits:
            path = include / name if name == "client.c" else include / "gov" / name
            text, count = re.subn(pattern, replacement, path.read_text())
            self.assertEqual(count, 1, f"{name} should have {pattern!r} once")
            path.write_text(text)
        return Headers(include)

    def release(self, *edits: Edit) -> Path:
        """Gives the baseline of a release that differed from today's by `edits`."""
        headers, today = self.edited(*edits), read_exports(LIBRARY)
        versions = {name: today.versions.get(name, "GOV_1.0") for name in headers.functions}
        facts = measure(headers, Exports(today.soname, versions), self.new_folder())
        folder = self.new_folder() / "earlier"
        record(folder, headers.include, facts, headers.include / "client.c", provisional=False)
        return folder
