"""Shows that with `isolate=on` a memory checker reports an overrun and a use after a free.

The checker is compute-sanitizer on a GPU, the fake driver's own, or on the host AddressSanitizer.
"""

import os
import re
import shutil
import subprocess
import sys

SKIPPED = 77
REPORTS = {
    "cuda": {"overrun": "Invalid __global__ write", "use_after_free": "Invalid __global__ write"},
    "fake": {"overrun": "a kernel would fault", "use_after_free": "a kernel would fault"},
    "host": {"overrun": "heap-buffer-overflow", "use_after_free": "heap-use-after-free"},
}


def run(command: list[str], settings: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=os.environ | {"GOV_CONFIG": settings},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def main() -> int:
    device, command = os.environ["GOV_TEST_DEVICE"], [sys.argv[1]]
    if device == "cuda":
        if (plain := run([*command, "clean"], "isolate=on")).returncode != 0:
            print(plain.stdout)
            return SKIPPED if plain.returncode == SKIPPED else 1
        toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        search = os.pathsep.join([*os.get_exec_path(), f"{toolkit}/bin"])
        checker = shutil.which("compute-sanitizer", path=search)
        if not checker:
            print(f"*** NOT RUN: compute-sanitizer is neither on the PATH nor in {toolkit}/bin")
            return SKIPPED
        command = [checker, "--tool", "memcheck", "--error-exitcode", "1", *command]

    failures = 0
    for case in ("clean", "overrun", "use_after_free"):
        done, report = run([*command, case], "isolate=on"), REPORTS[device].get(case)
        found = re.search(f".*{report}.*", done.stdout) if report else None
        if (found and done.returncode != 0) or (not report and done.returncode == 0):
            print(f"{case}: {found[0] if found else 'no report'}")
        else:
            print(f"{case}: FAILED with {done.returncode}; expected {report}:\n{done.stdout}")
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
