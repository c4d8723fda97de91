"""Becomes the `sprintnn` command that the package carries."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the command would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "sprintnn", ["sprintnn", *sys.argv[1:]])


if __name__ == "__main__":
    main()
