"""Runs clang-tidy on sources, in parallel and once each. Headers are checked through them."""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Meson leaves these out on a machine without the peer's headers.
OPTIONAL = {
    Path("tests/onnxruntime/session.cpp"): "ONNX Runtime",
    Path("tests/bench/workers/torch.cpp"): "PyTorch",
    Path("tests/bench/workers/rmm.cpp"): "RMM",
}


def first_commands(build: Path) -> dict[Path, dict[str, str]]:
    """clang-tidy would check a source again for every target that compiles it."""
    commands: dict[Path, dict[str, str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        commands.setdefault(Path(entry["directory"], entry["file"]).resolve(), entry)
    return commands


def unite(sources: list[Path], commands: dict[Path, dict[str, str]], folder: Path) -> list[Path]:
    """Joins the sources of each folder of lib/, so that the headers are parsed once for them all.

    Clang's analyser treats what a file named UnifiedSource includes as main files.
    """
    groups: dict[Path, list[Path]] = {}
    for source in sources:
        groups.setdefault(source.parent if source.parts[0] == "lib" else source, []).append(source)
    units = []
    for members in sorted(groups.values(), key=len, reverse=True):
        if len(members) == 1:
            units.append(members[0])
            continue
        unit = folder / f"UnifiedSource{len(units)}.cpp"
        allowed = "// NOLINT(bugprone-suspicious-include)"
        unit.write_text("".join(f'#include "{each.resolve()}" {allowed}\n' for each in members))
        like = commands[members[0].resolve()]
        command = like["command"].replace(f"-c {like['file']}", f"-c {unit}")
        commands[unit] = like | {"command": command, "file": str(unit)}
        units.append(unit)
    return units


def check(program: str, database: str, source: Path) -> bool:
    # The commands are GCC's, and may name warnings that Clang lacks.
    options = ["--quiet", "-p", database, "--extra-arg=-Wno-unknown-warning-option"]
    options.append("--config-file=.clang-tidy")
    done = subprocess.run([program, *options, source], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("program")
    parser.add_argument("build", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    commands = first_commands(arguments.build)
    sources: list[Path] = []
    all_built = True
    for file in (file for file in arguments.files if file.suffix in (".c", ".cpp")):
        if file.resolve() in commands:
            sources.append(file)
        elif file in OPTIONAL:
            print(f"clang-tidy skips {file}: {OPTIONAL[file]}'s headers are not installed")
        else:
            print(f"{file}: no Meson target compiles this, so it cannot be checked")
            all_built = False

    print(f"==> clang-tidy: {len(sources)} files", flush=True)
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(arguments.jobs) as pool:
        units = unite(sources, commands, Path(database))
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        clean = list(pool.map(lambda source: check(arguments.program, database, source), units))
    return 0 if all_built and all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
