"""Measures what several ranks gain on this machine.

    python bench/ranks.py search|batches|shards|gpu... [--ranks 8]

search   A search on one single-threaded CPU rank, and on several.
batches  One network whose batches 1, 2, 4... such ranks share.
shards   Zipf 1.05 lookups in a sharded table, with and without copies of its hot rows.
gpu      A step on one GPU: alone, as a lone rank through NCCL and through MPI, and as two ranks.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

COMMAND = os.path.abspath(os.environ.get("SPRINTNN_COMMAND", Path(__file__).parents[1] / "build/sprintnn"))
# Naming the transports spares each start a search for network cards.
LAUNCH = [
    "mpirun",
    "--oversubscribe",
    "--bind-to",
    "none",
    "--mca",
    "pml",
    "ob1",
    "--mca",
    "btl",
    "self,vader",
]
ONE_THREAD = ["--device", "cpu", "--threads", 1]


@dataclass
class Run:
    result: dict[str, Any]
    notes: str
    wall_seconds: float
    epoch_ends: list[tuple[int, float]]
    model: bytes

    @property
    def seconds(self) -> float:
        """Without the launch, and the reading and writing of files."""
        return float(self.result["seconds"])

    @property
    def step_microseconds(self) -> float:
        """The median between the lines of progress, so that the start does not count."""
        epochs, times = np.diff(self.epoch_ends, axis=0).T
        return float(1e6 * np.median(times / epochs) * self.result["epochs"] / self.result["steps"])

    def numbers(self, pattern: str) -> list[int]:
        found = re.search(pattern, self.notes)
        if not found:
            raise SystemExit(f"no {pattern!r} in:\n{self.notes}")
        return [int(group) for group in found.groups()]


def run(ranks: int, *arguments: object, **environment: str) -> Run:
    """0 ranks is a process without a launcher."""
    launch = [*LAUNCH, "-n", ranks] if ranks else []
    command = [str(word) for word in [*launch, COMMAND, *arguments, "--json", "-o", "model"]]
    start = time.perf_counter()
    with open("result", "w") as result:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=result,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, **environment},
        )
    lines = [(line, time.perf_counter()) for line in process.stderr or []]
    notes = "".join(line for line, _ in lines)
    if process.wait() != 0:
        raise SystemExit(f"{' '.join(command)}\n{notes}")
    return Run(
        wall_seconds=time.perf_counter() - start,
        result=json.loads(Path("result").read_text()),
        notes=notes,
        epoch_ends=[(int(found[1]), at) for line, at in lines if (found := re.match(r"Epoch (\d+)/", line))],
        model=Path("model").read_bytes(),
    )


def write_rows(rows: int, columns: int) -> list[object]:
    features = np.random.default_rng(0).standard_normal((rows, columns), dtype=np.float32)
    np.save("features.npy", features)
    np.save("targets.npy", np.sin(2 * features[:, :4]).sum(axis=1) + features[:, 4] * features[:, 5])
    return ["features.npy", "--labels", "targets.npy"]


def require_close(one: Run, other: Run, tolerance: float) -> None:
    if not abs(other.result["loss"] / one.result["loss"] - 1) < tolerance:
        raise SystemExit(f"the losses differ: {one.result['loss']} and {other.result['loss']}")


def search(ranks: int) -> None:
    job = ["search", *write_rows(12800, 8), "--trials", 64, "--epochs", 2, *ONE_THREAD]
    one = run(0, *job)
    print(f"one process: {one.wall_seconds:.2f} s, of which the search {one.seconds:.2f} s")
    for _ in range(2):
        many = run(ranks, *job)
        if many.model != one.model:
            raise SystemExit("the models differ")
        print(
            f"{ranks} ranks: {many.wall_seconds:.2f} s ({one.wall_seconds / many.wall_seconds:.2f}x), "
            f"of which the search {many.seconds:.2f} s ({one.seconds / many.seconds:.2f}x)"
        )


def batches(ranks: int) -> None:
    job = ["train", *write_rows(16384, 64), "--network", "dense:256,relu,dense:256,relu,dense:256,relu"]
    job += ["--validation", 0, "--epochs", 5, "--lr", 1e-4, *ONE_THREAD]
    for batch in (256, 4096):
        runs = {2**i: run(2**i if i else 0, *job, "--batch", batch) for i in range(ranks.bit_length())}
        for count, shared in runs.items():
            require_close(runs[1], shared, 1e-2)
            step = shared.step_microseconds
            print(
                f"batch {batch}, {count} ranks: {step:.0f} us a step, {runs[1].step_microseconds / step:.2f}x"
            )


def shards(ranks: int) -> None:
    categories, lookups, steps_per_epoch = 100_000, 4096, 16
    weights = np.arange(1, categories + 1) ** -1.05
    items = np.random.default_rng(0).choice(
        categories, size=ranks * lookups * steps_per_epoch, p=weights / weights.sum()
    )
    Path("clicks.csv").write_text("item,y\n" + "".join(f"i{item},{item % 97 / 97:.2f}\n" for item in items))
    job = [
        "train",
        "clicks.csv",
        "--target",
        "y",
        "--network",
        "dense:16,tanh",
        "--lr",
        1e-4,
        "--validation",
        0,
    ]
    job += ["--batch", ranks * lookups, "--epochs", 70, *ONE_THREAD]
    runs = []
    for hot_rows in (0, 1000):
        runs.append(run(ranks, *job, SPRINTNN_REPLICA_BYTES=str(64 * hot_rows)))
        copies, rows, slots = runs[-1].numbers(r"the (\d+) most frequent of (\d+) rows.* has (\d+) slots")
        most, spilled, steps, flagged = runs[-1].numbers(
            r"at most (\d+) for.* (\d+) of (\d+) steps.* (\d+) of"
        )
        print(
            f"{copies} of {rows} rows copied: the largest buffer has {slots} slots and met {most} lookups; "
            f"{spilled} of {steps} steps spilled, {flagged} windows flagged, "
            f"{runs[-1].step_microseconds:.0f} us a step"
        )
    require_close(runs[0], runs[1], 1e-2)


def gpu(_: int) -> None:
    job = ["train", *write_rows(65536, 64), "--network", ",".join(["dense:1024,relu"] * 4), "--batch", 16384]
    job += ["--validation", 0, "--epochs", 20, "--lr", 1e-4, "--device", "cuda"]
    alone = run(0, *job, "--schedule", "graph")
    print(f"one process, under the graph schedule: {alone.step_microseconds:.0f} us a step")
    for ranks, environment in [(1, {}), (1, {"SPRINTNN_NO_NCCL": "1"}), (2, {})]:
        shared = run(ranks, *job, SPRINTNN_LONE_RANK="1", **environment)
        note = next(line for line in shared.notes.splitlines() if line.startswith("Each of"))
        print(f"{note}: {shared.step_microseconds:.0f} us a step")
        require_close(alone, shared, 1e-2)


def main() -> None:
    parts = {part.__name__: part for part in (search, batches, shards, gpu)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--ranks", type=int, default=8)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in arguments.parts:
            print(f"{name}:", flush=True)
            parts[name](arguments.ranks)


if __name__ == "__main__":
    main()
