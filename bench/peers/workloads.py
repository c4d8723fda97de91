"""The standard workloads, as in src/tools/bench/workloads.cpp. Biases and Adam throughout."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise


@dataclass(frozen=True)
class Convolution:
    inputs: int
    outputs: int
    kernel: int
    stride: int = 1
    padding: int = 0
    pool: int = 1  # the side of the pooling window after the activation
    average: bool = False  # else the maximum


@dataclass(frozen=True)
class Workload:
    widths: tuple[int, ...]  # of the dense layers: input, hidden..., output
    batch: int
    classify: bool  # softmax cross-entropy, else mean squared error
    rows: int  # rows held on the device
    steps: int  # steps in one timed block
    picture: tuple[int, ...] = ()
    convolutions: tuple[Convolution, ...] = ()
    scaled_tanh: bool = False  # after every layer, else ReLU after all but the last
    prediction_rows: int = 0  # if not the batch
    members: int = 1  # independent networks, all of which take part in a step

    @property
    def row(self) -> tuple[int, ...]:
        return self.picture or self.widths[:1]

    @property
    def prediction_batch(self) -> int:
        return self.prediction_rows or self.batch

    @property
    def prediction_calls(self) -> int:
        return -(-self.steps * self.batch // self.prediction_batch)

    @property
    def shuffled(self) -> bool:
        """Small batches are gathered from a permutation; large ones read the rows in order."""
        return self.batch < self.rows

    @property
    def multiply_adds(self) -> list[int]:
        """Of each layer, for one row."""
        counts = []
        side = self.row[-1]
        for c in self.convolutions:
            side = (side + 2 * c.padding - c.kernel) // c.stride + 1
            counts.append(side**2 * c.kernel**2 * c.inputs * c.outputs)
            side //= c.pool
        return counts + [a * b for a, b in self.layers]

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
    "digits": Workload(
        (1250, 100, 10),
        128,
        True,
        32768,
        256,
        (1, 29, 29),
        (Convolution(1, 6, 5, 2), Convolution(6, 50, 5, 2)),
        scaled_tanh=True,
        prediction_rows=10000,
    ),
    "colour": Workload(
        (128, 10),
        128,
        True,
        512,
        4,
        (3, 32, 32),
        (
            Convolution(3, 64, 3, 1, 1, 2),
            Convolution(64, 128, 3, 1, 1, 2),
            Convolution(128, 128, 3, 1, 1, 8, average=True),
        ),
    ),
}


def find_workload(name: str) -> Workload:
    """A standard workload, or a classifier spelt as widths and batch: 64-200-200-10@1000.

    An ending such as -x128 gives its members.
    """
    if name in WORKLOADS:
        return WORKLOADS[name]
    if "-x" in name:
        one, members = name.rsplit("-x", 1)
        return replace(find_workload(one), members=int(members))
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
