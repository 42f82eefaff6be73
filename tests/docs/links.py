"""Finds relative links to a file or a heading that is not there."""

import re
from collections.abc import Iterator

from manual import ROOT, Page, parse

LINK = re.compile(r"\]\((?![a-z]+:)([^)#\s]*)(?:#([^)\s]*))?\)")
HEADING = re.compile(r"#+ +(.*)")


def anchors(page: Page) -> set[str]:
    """As GitHub makes them."""
    titles = (match[1] for line in page.prose.values() if (match := HEADING.match(line)))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page: Page) -> Iterator[str]:
    for number, line in page.prose.items():
        for file, anchor in LINK.findall(line):
            path = (ROOT / page.name).parent / file
            if not path.exists():
                yield f"{page.name}:{number}: there is no {file}"
            elif anchor:
                target = parse(file, path.read_text("utf-8")) if file else page
                if anchor not in anchors(target):
                    yield f"{page.name}:{number}: {target.name} has no heading #{anchor}"
