"""Times reading large tables, and predicting them.

    python bench/tables.py reading FOLDER
    python bench/tables.py predicting FOLDER

FOLDER holds housing.csv and adult.data.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Name: file, lines of header, target's column.
FILES = {"housing": ("housing.csv", 1, 8), "adult": ("adult.data", 0, 14)}


def run_measured(command: list[str | Path]) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def reading(arguments: argparse.Namespace, scratch: Path) -> None:
    print("| Table | Rows | Text, MB | Seconds | MB/s | Peak, MB | As float32, MB |")
    print("|---|---|---|---|---|---|---|")
    for name, wanted in (("adult", 1e6), ("housing", 1e6), ("housing", 1e7)):
        file, skipped, target = FILES[name]
        lines = (arguments.folder / file).read_bytes().strip().splitlines()[skipped:]
        block, copies = b"\n".join(lines) + b"\n", round(wanted / len(lines))
        with open(scratch / "data", "wb") as data:
            data.writelines([block] * copies)
        command = [arguments.sprintnn, "inspect", scratch / "data", "--target", str(target + 1)]
        seconds, peak = min(run_measured(command) for _ in range(3))
        rows, size = len(lines) * copies, len(block) * copies / 1e6
        floats = 4 * rows * (lines[0].count(b",") + 1) / 1e6
        speed = f"{size:.0f} | {seconds:.2f} | {size / seconds:.0f}"
        print(f"| {name} | {rows:,} | {speed} | {peak:.0f} | {floats:.0f} |")


def predicting(arguments: argparse.Namespace, scratch: Path) -> None:
    header, *lines = (arguments.folder / "housing.csv").read_bytes().splitlines(True)
    train = [arguments.sprintnn, "train", arguments.folder / "housing.csv", "--target", "9", "--epochs", "1"]
    subprocess.run([*train, "-q", "-o", scratch / "model"], check=True, stdout=subprocess.DEVNULL)
    print("| Command | Rows | Seconds | Peak, MB |\n|---|---|---|---|")
    for wanted in (1e6, 1e7):
        copies = round(wanted / len(lines))
        with open(scratch / "data", "wb") as data:
            data.writelines([header, *[b"".join(lines)] * copies])
        for name in ("predict", "eval"):
            seconds, peak = run_measured([arguments.sprintnn, name, scratch / "model", scratch / "data"])
            print(f"| `{name}` | {len(lines) * copies:,} | {seconds:.1f} | {peak:.0f} |", flush=True)


def main() -> None:
    jobs = {"reading": reading, "predicting": predicting}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--sprintnn", default=str(Path(__file__).resolve().parent.parent / "build" / "sprintnn")
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jobs[arguments.job](arguments, Path(scratch))


if __name__ == "__main__":
    main()
