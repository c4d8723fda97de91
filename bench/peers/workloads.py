"""The standard workloads, as in src/bench/workloads.cpp. ReLU, biases and Adam throughout."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Workload:
    widths: tuple[int, ...]  # input, hidden..., output
    batch: int
    classify: bool  # softmax cross-entropy, else mean squared error
    rows: int  # rows held on the device
    steps: int  # steps in one timed block

    @property
    def shuffled(self) -> bool:
        """Small batches are gathered from a permutation; large ones read the rows in order."""
        return self.batch < self.rows

    @property
    def layers(self) -> list[tuple[int, int]]:
        return list(pairwise(self.widths))


WORKLOADS = {
    "table": Workload((64, 128, 128, 10), 256, True, 65536, 256),
    "recipe": Workload((64, 256, 256, 256, 10), 256, True, 65536, 256),
    "mnist": Workload((784, 256, 256, 10), 256, True, 65536, 256),
    "field64": Workload((32, 64, 64, 64, 16), 1 << 18, False, 1 << 18, 20),
    "field128": Workload((32, 128, 128, 128, 128, 16), 1 << 18, False, 1 << 18, 20),
    "wide": Workload((4096,) * 5, 8192, False, 8192, 5),
}


def find_workload(name: str) -> Workload:
    """A standard workload, or a classifier spelt as widths and batch: 64-200-200-10@1000."""
    if name in WORKLOADS:
        return WORKLOADS[name]
    widths, batch = name.split("@")
    steps = min(max(65536 // int(batch), 8), 256)
    return Workload(tuple(map(int, widths.split("-"))), int(batch), True, steps * int(batch), steps)


def median_us(block: Callable[[], object], units: int, repeats: int = 5) -> float:
    """Median wall time per unit of a block that returns only when its work is done."""
    block()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        block()
        times.append(time.perf_counter() - start)
    return statistics.median(times) / units * 1e6


def report(peer: str, workload: str, job: str, microseconds: float) -> None:
    print(f"{peer},{workload},{job},{microseconds:.2f}", flush=True)
