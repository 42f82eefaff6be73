"""Usage: test_manual.py CLASS [ARGUMENT...]

Checks the manual, and shows that each check fails on a planted mistake. The arguments are the
compiler's command for C and Cpp, and the two libraries and mypy's cache folder for Python.
"""

import os
import sys
import unittest
from collections.abc import Callable
from pathlib import Path

import samples
from links import broken_links
from manual import Block, blocks_in, parse, read_pages

PAGES = read_pages()
ARGUMENTS = sys.argv[2:]


class Pages(unittest.TestCase):
    def test_every_link_leads_somewhere(self) -> None:
        self.assertEqual([text for page in PAGES for text in broken_links(page)], [])

    def test_a_link_to_no_file_or_no_heading_is_found(self) -> None:
        text = "# `A` b\n[1](#a-b) [2](#b) [3](abi.md#rules) [4](abi.md#rule) [5](aby.md)"
        found = [each.split()[-1] for each in broken_links(parse("docs/new.md", text))]
        self.assertEqual(found, ["#b", "#rule", "aby.md"])

    def test_something_checks_every_block(self) -> None:
        self.assertEqual([text for page in PAGES for text in samples.unchecked_blocks(page)], [])

    def test_a_block_that_nothing_checks_is_found(self) -> None:
        for name, opening, closing in [
            ("README.md", "```", "```"),
            ("README.md", "```c++", "```"),
            ("README.md", "  ```c", "  ```"),
            ("README.md", "~~~python", "~~~"),
            ("docs/new.md", "```go", "```"),
            ("docs/new.md", "```rust", "```"),
            ("docs/rust.md", "```rust,ignore", "```"),
        ]:
            page = parse(name, f"{opening}\ncode\n{closing}\n")
            self.assertEqual(len(list(samples.unchecked_blocks(page))), 1, opening)


class Language(unittest.TestCase):
    def expect_clean(self, language: str, check: Callable[[list[Block]], str]) -> None:
        blocks = blocks_in(language, PAGES)
        self.assertTrue(blocks, f"the manual has no {language}")
        if complaints := check(blocks):
            self.fail(complaints)

    def planted(self, language: str, code: str) -> list[Block]:
        return parse("docs/new.md", f"Words\n```{language}\n{code}\n```\n").blocks


class C(Language):
    language = "c"

    def compile(self, blocks: list[Block]) -> str:
        return samples.compile_blocks(blocks, ARGUMENTS)

    def test_the_samples_compile(self) -> None:
        self.expect_clean(self.language, self.compile)

    def test_a_misspelling_is_found(self) -> None:
        blocks = self.planted(self.language, "gov_provider_relese(provider);")
        self.assertRegex(self.compile(blocks), r"docs/new.md:3:.*gov_provider_relese")

    def test_a_warning_is_an_error(self) -> None:
        self.assertIn("-Werror", self.compile(self.planted(self.language, "int unused;")))


class Cpp(C):
    language = "cpp"


class Python(Language):
    def python_with(self, module: str) -> str:
        python = samples.python_with(module)
        if python is None:
            self.skipTest(f"it needs {module}, which `tools/dev test docs` installs")
        return python

    def type_check(self, blocks: list[Block]) -> str:
        return samples.type_check(blocks, self.python_with("mypy"), Path(ARGUMENTS[2]).resolve())

    def run_blocks(self, blocks: list[Block]) -> str:
        os.environ["GOV_LIBRARY"] = str(Path(ARGUMENTS[0]).resolve())
        os.environ["GOV_PYTHON_LIBRARY"] = str(Path(ARGUMENTS[1]).resolve())
        return samples.run_blocks(blocks, self.python_with("numpy"))

    def test_the_samples_have_the_right_types(self) -> None:
        self.expect_clean("python", self.type_check)

    def test_the_samples_run(self) -> None:
        self.expect_clean("python", self.run_blocks)

    def test_a_misspelling_is_found_where_a_gpu_is_needed(self) -> None:
        blocks = self.planted("python", "import gov, torch\ngov.torch.instal()")
        self.assertRegex(self.type_check(blocks), r"docs_new_md_3.py:4:.*instal")

    def test_a_bad_value_is_found(self) -> None:
        blocks = self.planted("python", "import gov\ngov.Provider('hots')")
        self.assertIn("not 'hots'", self.run_blocks(blocks))


if __name__ == "__main__":
    result = unittest.main(argv=sys.argv[:2], exit=False).result
    for _, reason in result.skipped:
        print("*** NOT RUN:", reason)
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
