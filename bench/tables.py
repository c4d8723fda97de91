"""Scores the default for tables beside gradient-boosted trees, or times reading and predicting.

    python bench/tables.py accuracy FOLDER [TABLE...]
    python bench/tables.py reading FOLDER
    python bench/tables.py predicting FOLDER

FOLDER holds housing.csv, adult.data and winequality-red.csv. `accuracy` needs scikit-learn.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# Name: file, separator, lines of header, target's column, whether it is a class.
FILES = {
    "housing": ("housing.csv", ",", 1, 8, False),
    "adult": ("adult.data", ",", 0, 14, True),
    "red-wine": ("winequality-red.csv", ";", 1, 11, False),
}
BUNDLED = ["diabetes", "breast_cancer", "wine", "iris", "digits"]

Rows = list[list[str]]


def load(folder: Path, name: str) -> tuple[Rows, bool]:
    """The rows with the target last, and whether that is a class."""
    from sklearn import datasets

    if name in BUNDLED:
        features, targets = getattr(datasets, f"load_{name}")(return_X_y=True)
        return [
            [*map(str, row), str(y)] for row, y in zip(features, targets, strict=True)
        ], name != "diabetes"
    file, separator, skipped, target, classify = FILES[name]
    lines = csv.reader((folder / file).read_text().splitlines()[skipped:], delimiter=separator)
    return [[*row[:target], *row[target + 1 :], row[target]] for row in lines if row], classify


def score_trees(rows: Rows, classify: bool) -> float:
    from sklearn import ensemble
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)  # The trees are not timed, and their threads crawl on a busy machine.

    columns, categorical = [], []
    for cells in zip(*rows, strict=True):
        try:
            columns.append(np.array([float(cell or "nan") for cell in cells]))
            categorical.append(False)
        except ValueError:
            columns.append(np.unique(cells, return_inverse=True)[1].astype(float))
            categorical.append(True)
    features, targets = np.stack(columns[:-1], axis=1), columns[-1]
    held_out = np.arange(len(rows)) % 5 == 4
    kind = ensemble.HistGradientBoostingClassifier if classify else ensemble.HistGradientBoostingRegressor
    trees = kind(categorical_features=categorical[:-1], random_state=0)
    errors = (
        trees.fit(features[~held_out], targets[~held_out]).predict(features[held_out]) - targets[held_out]
    )
    return float(np.mean(errors == 0) if classify else np.sqrt(np.mean(errors**2)))


def accuracy(arguments: argparse.Namespace, scratch: Path) -> None:
    print("| Table | Rows | Measure | sprintnn | Trees | Seconds |\n|---|---|---|---|---|---|")
    for name in arguments.tables or [*FILES, *BUNDLED]:
        rows, classify = load(arguments.folder, name)
        for part, held_out in (("train", False), ("test", True)):
            chosen = (",".join(row) for i, row in enumerate(rows) if (i % 5 == 4) == held_out)
            (scratch / part).write_text("\n".join(chosen))
        start = time.perf_counter()
        train = [arguments.sprintnn, "train", scratch / "train", "-q", "-o", scratch / "model"]
        subprocess.run(train, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        scored = subprocess.check_output(
            [arguments.sprintnn, "eval", scratch / "model", scratch / "test", "--json"]
        )
        measure = "Accuracy" if classify else "RMSE"
        ours, trees = json.loads(scored)[measure.lower()], score_trees(rows, classify)
        print(
            f"| {name} | {len(rows):,} | {measure} | {ours:,.5g} | {trees:,.5g} | {seconds:.1f} |", flush=True
        )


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
        file, separator, skipped, target, _ = FILES[name]
        lines = (arguments.folder / file).read_bytes().strip().splitlines()[skipped:]
        block, copies = b"\n".join(lines) + b"\n", round(wanted / len(lines))
        with open(scratch / "data", "wb") as data:
            data.writelines([block] * copies)
        command = [arguments.sprintnn, "inspect", scratch / "data", "--target", str(target + 1)]
        seconds, peak = min(run_measured(command) for _ in range(3))
        rows, size = len(lines) * copies, len(block) * copies / 1e6
        floats = 4 * rows * (lines[0].count(separator.encode()) + 1) / 1e6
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
    jobs = {"accuracy": accuracy, "reading": reading, "predicting": predicting}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", help=", ".join([*FILES, *BUNDLED]))
    parser.add_argument(
        "--sprintnn", default=str(Path(__file__).resolve().parent.parent / "build" / "sprintnn")
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jobs[arguments.job](arguments, Path(scratch))


if __name__ == "__main__":
    main()
