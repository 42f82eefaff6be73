"""Usage: test_examples.py Rust|Go|Python BUILD_FOLDER

Runs each release's own examples, unedited, against today's bindings and library. The examples are
the copies in abi/releases, which the ABI check holds to the release's commit.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import samples
from manual import ROOT, Block, blocks_in, parse

from checker.releases import RELEASES

BUILD = Path(sys.argv[2]).resolve()

# What each program printed at its release, as a pattern for its whole output.
PRINTS = {
    "1.0": {
        "eager.rs": r"injected on \S+; commits on demand: false\nread back: eager\n"
        r"releases completed: 1\nrefused: .*alignment 4096.*\n",
        "eager.go": r"injected on \S+; commits on demand: false\nread back: eager\n"
        r"refused: .*alignment 4096.*\n",
        "go.md": r"\[1 2 3\]\nrefused, by 2 MiB\n\[7 7 7\]\n42 <nil>\n",
        "python.md": r"\[1\. 1\. 1\.\] 12\n",
    },
}

# A user's crate. Its profile and features are those of the rust suite, whose build it shares.
MANIFEST = """
[package]
name = "{name}"
edition = "2021"

[workspace]

[dependencies]
gov = {{ path = {gov}, features = ["cudarc"] }}
cudarc = {{ version = "0.19.10", default-features = false, features = {features} }}
libloading = "0.9"

[profile.dev]
debug = false
incremental = false
"""


def examples_of(version: str) -> Path:
    return ROOT / "abi/releases" / version / "examples"


class Language(unittest.TestCase):
    def run_in(self, folder: Path, *command: str | Path, **env: str) -> str:
        environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "lib"), **env}
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 0, f"{command}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def new_folder(self, version: str) -> Path:
        """Gives the same path each time, so that the compilers' caches serve the next run."""
        folder = BUILD / "tests/abi/released" / version / self._testMethodName
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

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


@unittest.skipUnless(shutil.which("cargo"), "it needs cargo")
class Rust(Language):
    def cargo(self, crate: Path, *arguments: str) -> str:
        return self.run_in(
            crate,
            *("cargo", *arguments, "--quiet"),
            CARGO_TARGET_DIR=str(BUILD / "cargo"),
            PKG_CONFIG_PATH=str(BUILD / "meson-uninstalled"),
        )

    def test_the_rust_example_and_samples_run(self) -> None:
        gov = json.dumps(str(ROOT / "bindings/rust/gov"))
        features = json.dumps(["cuda-12000", "dynamic-loading", "nvrtc"])
        for version in RELEASES:
            crate, name = self.new_folder(version), "released-" + version.replace(".", "-")
            manifest = MANIFEST.format(name=name, gov=gov, features=features)
            (crate / "Cargo.toml").write_text(manifest)
            shutil.copy(ROOT / "bindings/rust/Cargo.lock", crate)
            examples = examples_of(version)
            shutil.copytree(examples / "bindings/rust/gov/examples/eager_allocator", crate / "src")
            shutil.copy(examples / "docs/rust.md", crate / "src")
            (crate / "src/lib.rs").write_text('#![doc = include_str!("rust.md")]\n')

            self.cargo(crate, "build")
            self.expect_on_host_and_fake(BUILD / "cargo/debug" / name, version, "eager.rs")
            count = len(re.findall(r"(?m)^```rust", (crate / "src/rust.md").read_text("utf-8")))
            self.assertIn(f"ok. {count} passed", self.cargo(crate, "test", "--doc"))


class Go(Language):
    def go(self, folder: Path, *arguments: str | Path) -> str:
        """Runs go with the go suite's settings, whose build it shares."""
        script = 'source "$1/tests/go/environment.sh"; use_go_build "$1" "$2"; use_go_checks'
        return self.run_in(
            folder, "bash", "-ec", script + '; go "${@:3}"', "bash", ROOT, BUILD, *arguments
        )

    def setUp(self) -> None:
        if samples.complaints(["bash", "-c", "source tests/go/environment.sh; have_go"]):
            self.skipTest("it needs Go 1.24 or later")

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
            module = self.new_folder(version)
            blocks = self.blocks(version, "go.md", "go")
            (module / "main.go").write_text("".join(block.code for block in blocks))
            self.go(module, "mod", "init", "hello")
            gov = f"-replace=gov={ROOT / 'bindings/go'}"
            self.go(module, "mod", "edit", "-require=gov@v0.0.0", gov)
            self.expect_output(self.go(module, "run", ".", "host"), version, "go.md")


class Python(Language):
    def python_with(self, module: str) -> str:
        return samples.python_with(module) or self.skipTest(f"it needs {module}")

    def test_the_python_sample_runs(self) -> None:
        for version in RELEASES:
            (block,) = self.blocks(version, "python.md", "python")
            output = self.run_in(
                *(BUILD, self.python_with("numpy"), "-B", "-W", "error", "-c", block.code),
                PYTHONPATH=str(ROOT / "bindings/python/src"),
                GOV_LIBRARY=str(BUILD / "lib/libgov.so"),
                GOV_PYTHON_LIBRARY=str(BUILD / "bindings/python/native/libgov-python.so"),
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
    result = unittest.main(argv=sys.argv[:2], exit=False, verbosity=2).result
    for _, reason in result.skipped:
        print(f"*** NOT RUN: {reason}, which `tools/dev test abi` installs")
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
