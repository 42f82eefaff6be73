"""Runs `gov report` and the library's scenes in a scratch folder, and reads the pages back."""

import os
import re
import subprocess
import tempfile
import unittest
from collections import defaultdict
from html.parser import HTMLParser
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"
HEADER = "Thread,Time,Action,Pointer,Size,Stream,Tag\n"
MARKUP = "=</title></svg><script>alert(1)</script><img src=x> &amp; \"q\", 'é😀'"
MIB = 1 << 20


class Page(HTMLParser):
    """The text, table rows and elements of each part of a page, by the part's id."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.source = source
        self.text: dict[str, str] = defaultdict(str)
        self.rows: dict[str, list[list[str]]] = defaultdict(list)
        self.elements: dict[str, list[dict[str, str | None]]] = defaultdict(list)
        self.part, self.in_cell = "head", False
        self.feed(source)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.part = dict(attrs).get("id") or self.part
        self.elements[self.part].append({"tag": tag, **dict(attrs)})
        if tag == "tr":
            self.rows[self.part].append([])
        elif tag == "td":
            self.rows[self.part][-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag: str) -> None:
        self.in_cell &= tag != "td"

    def handle_data(self, data: str) -> None:
        self.text[self.part] += data
        if self.in_cell:
            self.rows[self.part][-1][-1] += data

    def table(self, part: str) -> list[list[str]]:
        """Without its headings and its bars."""
        return [[row[0], *row[2:]] for row in self.rows[part][1:]]

    def figures(self) -> list[int]:
        """The exact sizes at the top."""
        titles = (element.get("title") for element in self.elements["figures"])
        return [int(re.sub(r"\D", "", title)) for title in titles if title]

    def curve(self, classes: str) -> list[float]:
        """The height of each column of the chart, as a share of the whole."""
        path = next(e["d"] for e in self.elements["history"] if e.get("class") == classes)
        return [1 - float(y) / 230 for y in re.findall(r"V([\d.]+)H[1-9]", path or "")]

    def tags_used(self) -> set[str | None]:
        return {element["tag"] for part in self.elements.values() for element in part}


class Case(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.output = self.folder / "page.html"

    def gov(self, *arguments: str | Path, given: bytes = b"", status: int = 0) -> str:
        """Gives the command's output, and keeps what it says on standard error."""
        command = [os.environ["GOV_COMMAND"], *arguments]
        done = subprocess.run(command, input=given, capture_output=True, check=False)
        self.errors = done.stderr.decode()
        self.assertEqual(done.returncode, status, self.errors)
        return done.stdout.decode()

    def page(self, source: Path | str | bytes, *options: str, status: int = 0) -> Page:
        """From a file, or from text on standard input."""
        if isinstance(source, Path):
            self.gov("report", source, "-o", self.output, *options, status=status)
            return Page(self.output.read_text(encoding="utf-8"))
        given = source.encode() if isinstance(source, str) else source
        return Page(self.gov("report", "-", "-o", "-", *options, given=given, status=status))

    def refusal(self, source: Path | str | bytes, *options: str) -> str:
        self.assertEqual(self.page(source, *options, status=2).source, "")
        return self.errors

    def scene(self, *scene_and_name: str) -> tuple[Path, Path]:
        """The trace and the report that the library writes."""
        scene, *name = scene_and_name
        settings = "trace=trace.csv, oom_report=oom.json"
        command = [os.environ["GOV_SCENES"], scene, settings, *name]
        subprocess.run(command, cwd=self.folder, check=True)
        return self.folder / "trace.csv", self.folder / "oom.json"
