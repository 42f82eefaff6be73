"""Reads README.md and docs/*.md: their fenced blocks, and the prose between."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"[\s>]*(`{3,}|~{3,})")


@dataclass(frozen=True)
class Block:
    page: str
    line: int  # of its first line of code
    opening: str  # the whole line of its opening fence
    code: str

    @property
    def language(self) -> str:
        return self.opening.removeprefix("```")

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


@dataclass(frozen=True)
class Page:
    name: str  # from the project's root
    blocks: list[Block]
    prose: dict[int, str]  # by line number


def parse(name: str, text: str) -> Page:
    page = Page(name, [], {})
    lines = enumerate(text.splitlines(), 1)
    for number, line in lines:
        if not (fence := FENCE.match(line)):
            page.prose[number] = line
            continue
        code = ""
        for _, inside in lines:
            if inside.strip(" \t>") == fence[1]:
                break
            code += inside + "\n"
        else:
            raise ValueError(f"{name}:{number}: this block is not closed")
        page.blocks.append(Block(name, number + 1, line, code))
    return page


def read_pages() -> list[Page]:
    paths = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    return [parse(str(path.relative_to(ROOT)), path.read_text("utf-8")) for path in paths]


def blocks_in(language: str, pages: list[Page]) -> list[Block]:
    return [block for page in pages for block in page.blocks if block.language == language]
