"""The pages as headless Chromium lays them out."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
import unittest
from typing import Any

from pages import FIXTURES, MARKUP, Case

EXIT_SKIPPED = 77
NAMES = [os.environ.get("GOV_BROWSER", ""), "chromium-headless-shell", "chromium", "google-chrome"]
BROWSER = next(filter(None, map(shutil.which, NAMES)), "")

# The pages have no script, so this one looks into them from outside.
SURVEY = """
const box = element => element.getBoundingClientRect();
const within = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1 && a.bottom <= b.bottom + 1
  && a.top >= b.top - 1;
function survey(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const painted = e => box(e).width > 0 && !["none", "rgb(0, 0, 0)"].includes(
    frame.contentWindow.getComputedStyle(e).fill);
  return {
    names: all("#tags bdi").map(e => e.innerText),
    tooltips: all("#map rect title").map(e => e.textContent).join(),
    foreign: all("script, img, [src], [href]").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    clipped: all("svg text, svg rect, svg path")
      .filter(e => !within(box(e), box(e.ownerSVGElement))).map(e => e.outerHTML),
    unpainted: all("#map rect, .area").filter(e => !painted(e)).length,
    drawings: all("svg").filter(e => box(e).height > 100).length,
  };
}
onload = () => {
  result.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(survey));
};
"""


class InChromium(Case):
    def survey(self, *widths: int) -> list[dict[str, Any]]:
        """Of the page last written, in a window of each width."""
        frames = "".join(f'<iframe src="page.html" width="{width}"></iframe>' for width in widths)
        outer = self.folder / "outer.html"
        outer.write_text(
            f'<meta charset="utf-8">{frames}<pre id="result"></pre><script>{SURVEY}</script>'
        )
        options = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
        ]
        options += ["--disable-background-networking", "--disable-component-update"]
        options += ["--allow-file-access-from-files", f"--user-data-dir={self.folder}/profile"]
        options += ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [BROWSER, *options, "--dump-dom", outer.as_uri()]
        done = subprocess.run(command, capture_output=True, timeout=90, check=False)
        found = re.search(r'<pre id="result">(.+?)</pre>', done.stdout.decode(), re.DOTALL)
        assert found, done.stderr.decode()
        views: list[dict[str, Any]] = json.loads(html.unescape(found[1]))
        self.assertEqual(len(views), len(widths))
        return views

    def check_layout(self, view: dict[str, Any], drawings: int) -> None:
        self.assertEqual(view["drawings"], drawings)
        self.assertEqual(view["clipped"], [])
        self.assertEqual((view["overflow"], view["unpainted"], view["foreign"]), (0, 0, 0))

    def test_a_trace_fits_a_desk_and_a_phone(self) -> None:
        self.page(FIXTURES / "trace-1.0.csv", "--limit", "960MiB", status=1)
        for view in self.survey(1280, 380):
            self.check_layout(view, drawings=2)
            self.assertIn("weights", view["names"])

    def test_markup_in_a_long_name_is_shown_as_it_is(self) -> None:
        name = MARKUP + "w" * 150
        self.page(self.scene("serve", name)[1])
        for view in self.survey(1280, 380):
            self.check_layout(view, drawings=1)
            self.assertIn(name, view["names"])
            self.assertIn(MARKUP[:50], view["tooltips"])


if __name__ == "__main__":
    if not BROWSER:
        print("*** NOT RUN: there is no Chromium; `tools/dev test python` installs it on Debian")
        sys.exit(EXIT_SKIPPED)
    unittest.main(verbosity=2)
