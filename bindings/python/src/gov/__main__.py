"""Starts the gov command that a wheel has, for `gov` on the PATH and for `python -m gov`."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    command = Path(__file__).resolve().parent / "bin" / "gov"
    if not command.exists():
        sys.exit("gov: this copy of the package has no command; the wheel has one")
    # Python ignores these, and so would the command and every program that it runs.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.environ.setdefault("GOV_PYTHON", sys.executable)
    os.execv(command, ["gov", *sys.argv[1:]])


if __name__ == "__main__":
    main()
