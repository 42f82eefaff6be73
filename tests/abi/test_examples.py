"""Usage: test_examples.py Rust|Go|Python BUILD_FOLDER

Runs each release's own examples, unedited, against today's bindings and library. The examples are
the copies in abi/releases, which the ABI check holds to the release's commit.
"""

import json
import re
import shutil
from pathlib import Path

import samples
from manual import ROOT, Block, blocks_in, parse

from checker.releases import RELEASES
from toolchains import BUILD, GoCase, Language, RustCase, main

# What each program printed at its release, as a pattern for its whole output.
FIRST_PRINTS = {
    "eager.rs": r"injected on \S+; commits on demand: false\nread back: eager\n"
    r"releases completed: 1\nrefused: .*alignment 4096.*\n",
    "eager.go": r"injected on \S+; commits on demand: false\nread back: eager\n"
    r"refused: .*alignment 4096.*\n",
    "go.md": r"\[1 2 3\]\nrefused, by 2 MiB\n\[7 7 7\]\n42 <nil>\n",
    "python.md": r"\[1\. 1\. 1\.\] 12\n",
}
PRINTS = {"1.0": FIRST_PRINTS, "1.1": FIRST_PRINTS}


def examples_of(version: str) -> Path:
    return ROOT / "abi/releases" / version / "examples"


class Examples(Language):
    def blocks(self, version: str, page: str, language: str) -> list[Block]:
        text = (examples_of(version) / "docs" / page).read_text("utf-8")
        blocks = blocks_in(language, [parse(f"{version}/{page}", text)])
        self.assertTrue(blocks, f"{version}'s {page} has no {language}")
        return blocks

    def expect_output(self, output: str, version: str, example: str) -> None:
        self.assertRegex(output, rf"\A{PRINTS[version][example]}\Z")

    def expect_on_host_and_fake(self, program: Path, version: str, example: str) -> None:
        search = f"{BUILD / 'lib'}:{BUILD / 'tests/fake'}"
        for device in ["host", "cuda"]:
            output = self.run_in(BUILD, program, device, LD_LIBRARY_PATH=search)
            self.expect_output(output, version, example)


class Rust(Examples, RustCase):
    def test_the_rust_example_and_samples_run(self) -> None:
        for version in RELEASES:
            name = "released-" + version.replace(".", "-")
            crate, examples = self.new_crate(version, name), examples_of(version)
            shutil.copytree(examples / "bindings/rust/gov/examples/eager_allocator", crate / "src")
            shutil.copy(examples / "docs/rust.md", crate / "src")
            (crate / "src/lib.rs").write_text('#![doc = include_str!("rust.md")]\n')

            self.cargo(crate, "build")
            self.expect_on_host_and_fake(BUILD / "cargo/debug" / name, version, "eager.rs")
            count = len(re.findall(r"(?m)^```rust", (crate / "src/rust.md").read_text("utf-8")))
            self.assertIn(f"ok. {count} passed", self.cargo(crate, "test", "--doc"))


class Go(Examples, GoCase):
    def test_the_go_example_runs(self) -> None:
        """The example imports its own package by a path inside the module. An overlay shows Go the
        release's files at that path, and hides today's."""
        for version in RELEASES:
            folder, examples = self.new_folder(version), examples_of(version)
            files = {str(path): "" for path in ROOT.glob("bindings/go/examples/**/*.go")}
            for path in examples.glob("bindings/go/examples/**/*.go"):
                files[str(ROOT / path.relative_to(examples))] = str(path)
            overlay, program = folder / "overlay.json", folder / "eager"
            overlay.write_text(json.dumps({"Replace": files}))
            options = (f"-overlay={overlay}", f"-o={program}")
            self.go(ROOT / "bindings/go", "build", *options, "./examples/eager_allocator")
            self.expect_on_host_and_fake(program, version, "eager.go")

    def test_the_go_samples_run(self) -> None:
        for version in RELEASES:
            blocks = self.blocks(version, "go.md", "go")
            module = self.new_module(version, "".join(block.code for block in blocks))
            self.expect_output(self.go(module, "run", ".", "host"), version, "go.md")


class Python(Examples):
    def python_with(self, module: str) -> str:
        return samples.python_with(module) or self.skipTest(f"it needs {module}")

    def output_of(self, block: Block, folder: Path) -> str:
        return self.run_in(
            *(folder, self.python_with("numpy"), "-B", "-W", "error", "-c", block.code),
            PYTHONPATH=str(ROOT / "bindings/python/src"),
            GOV_LIBRARY=str(BUILD / "lib/libgov.so"),
            GOV_PYTHON_LIBRARY=str(BUILD / "bindings/python/native/libgov-python.so"),
        )

    def test_the_python_samples_run(self) -> None:
        """Each that needs no GPU is a program of its own. PRINTS has the output of them all."""
        for version in RELEASES:
            folder = self.new_folder(version)
            output = "".join(
                self.output_of(block, folder)
                for block in self.blocks(version, "python.md", "python")
                if not samples.NEEDS_GPU.search(block.code)
            )
            self.expect_output(output, version, "python.md")

    def test_the_python_samples_have_the_right_types(self) -> None:
        """This is the only check of the frameworks' sample, which needs a GPU to run."""
        blocks = [
            block
            for version in RELEASES
            for page in ["python.md", "frameworks.md"]
            for block in self.blocks(version, page, "python")
        ]
        cache = BUILD / "tests/abi/mypy-cache"
        self.assertEqual(samples.type_check(blocks, self.python_with("mypy"), cache), "")


if __name__ == "__main__":
    main()
