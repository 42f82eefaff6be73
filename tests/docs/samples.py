"""Checks the manual's code. Each function gives its complaints, which name the page and the line.

Rust's blocks are doctests of the crate, and Go's are one program in the go suite.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from manual import ROOT, Block, Page

HERE = Path(__file__).resolve().parent
CHECKED_HERE = {"c", "cpp", "python"}
NOT_CHECKED = {"text", "sh", "meson", "cmake", "ini"}
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
NEEDS_GPU = re.compile(r"^(import|from) .*\b(torch|cupy)\b", re.MULTILINE)


def unchecked_blocks(page: Page) -> Iterator[str]:
    crate = (ROOT / "bindings/rust/gov/src/lib.rs").read_text()
    go_script = (ROOT / "tests/go/use-from-clone").read_text()
    known = CHECKED_HERE | NOT_CHECKED
    if f'#[doc = include_str!("../../../../{page.name}")]' in crate:
        known |= {"rust", "rust,no_run"}
    if f'"$CLONE/{page.name}"' in go_script:
        known |= {"go"}
    for block in page.blocks:
        if block.language not in known:
            yield (
                f"{block}: nothing checks a block that opens with {block.opening!r}; "
                f"this page takes ``` at the margin and one of {', '.join(sorted(known))}"
            )


def complaints(command: Sequence[str | Path], text: str = "", cwd: Path = ROOT) -> str:
    """The command's output, if it fails."""
    done = subprocess.run(command, input=text, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return ""
    return f"{done.stdout}{done.stderr}{command[0]} ended with status {done.returncode}"


def translation_unit(blocks: list[Block]) -> str:
    """A block with a main() stands as it is. Any other is a function's body, below its includes."""
    text = '#include "context.h"\n'
    for index, block in enumerate(blocks):
        place = f'#line {block.line} "{block.page}"\n'
        if re.search(r"^int main\(", block.code, re.MULTILINE):
            text += f"#define main main_{index}\n{place}{block.code}#undef main\n"
            continue
        lines = block.code.splitlines(keepends=True)
        includes = "".join(line if line.startswith("#include") else "\n" for line in lines)
        body = "".join("\n" if line.startswith("#include") else line for line in lines)
        text += f"{place}{includes}void fragment_{index}(void) {{\n{place}{body}}}\n"
    return text


def compile_blocks(blocks: list[Block], compiler: Sequence[str]) -> str:
    """`compiler` is a command with its language, its standard and any further include folders."""
    folders = [f"-I{folder}" for folder in (HERE, ROOT / "include")]
    return complaints(
        [*compiler, *WARNINGS, *folders, "-fsyntax-only", "-"], translation_unit(blocks)
    )


def python_with(module: str) -> str | None:
    for python in (sys.executable, str(ROOT / ".deps/venv/bin/python")):
        probe = f"import importlib.util as u, sys; sys.exit(not u.find_spec({module!r}))"
        if Path(python).exists() and not complaints([python, "-c", probe]):
            return python
    return None


def write_module(block: Block, folder: str) -> Path:
    """It is named after the page, and has the page's line numbers."""
    path = Path(folder, re.sub(r"\W", "_", str(block)) + ".py")
    path.write_text("\n" * (block.line - 1) + block.code)
    return path


def type_check(blocks: list[Block], python: str, cache: Path) -> str:
    mypy = [python, "-m", "mypy", f"--config-file={HERE / 'mypy.ini'}", f"--cache-dir={cache}"]
    with tempfile.TemporaryDirectory() as folder:
        return complaints([*mypy, *(write_module(block, folder) for block in blocks)])


def run_blocks(blocks: list[Block], python: str) -> str:
    """Runs those that need no GPU. The environment names the libraries."""
    os.environ["PYTHONPATH"] = str(ROOT / "bindings/python/src")
    with tempfile.TemporaryDirectory() as folder:
        return "".join(
            complaints([python, "-B", "-W", "error", write_module(block, folder)], cwd=Path(folder))
            for block in blocks
            if not NEEDS_GPU.search(block.code)
        )
