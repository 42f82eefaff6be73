"""Fails when the C headers have a function or a constant that the Go package does not use."""

import re
import unittest
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
PREAMBLE = re.compile(r'/\*(.*?)\*/\nimport "C"', re.DOTALL)
DECLARED = re.compile(r"GOV_API [^;(#]*?\b(gov_\w+)\(|#define (GOV_\w+) +[-(\d]")
# Go has ABIMajor and ABIMinor, and no use for the two packed together.
NOT_FOR_GO = {"GOV_ABI_VERSION"}


def unused(headers: Iterable[str], sources: Iterable[str]) -> set[str]:
    declared = {a or b for text in headers for a, b in DECLARED.findall(COMMENT.sub("", text))}
    code = "\n".join(COMMENT.sub("", PREAMBLE.sub(r"\1", text)) for text in sources)
    return declared - set(re.findall(r"\w+", code)) - NOT_FOR_GO


class Coverage(unittest.TestCase):
    def setUp(self) -> None:
        self.headers = [path.read_text() for path in (ROOT / "include/gov").glob("*.h")]
        paths = (ROOT / "bindings/go").glob("*.go")
        self.sources = [path.read_text() for path in paths if not path.stem.endswith("_test")]

    def test_the_package_uses_every_function_and_constant(self) -> None:
        self.assertEqual(unused(self.headers, self.sources), set(), "add these to bindings/go")

    def test_an_addition_is_noticed_even_if_a_comment_names_it(self) -> None:
        added = "#define GOV_NEW 0x1U\nGOV_API const char *gov_new(int a,\n int b);"
        missing = unused([added], [*self.sources, "// C.gov_new(C.GOV_NEW)"])
        self.assertEqual(missing, {"GOV_NEW", "gov_new"})

    def test_every_exported_declaration_is_recognised(self) -> None:
        count = sum(len(re.findall(r"^GOV_API ", text, re.MULTILINE)) for text in self.headers)
        found = [name for name in unused(self.headers, []) if name.startswith("gov_")]
        self.assertEqual(len(found), count)


if __name__ == "__main__":
    unittest.main()
