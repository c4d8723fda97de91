"""Fits the GPU's cost model to bench/path_times.csv, rewrites its weights, and reports what its choices lose.

cmake --build build --target bench_paths
(build/bench_paths && SPRINTNN_CUDA_RTX=132 build/bench_paths) > bench/path_times.csv
python bench/fit_costs.py
"""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

ROOT = Path(__file__).resolve().parent.parent
WEIGHTS = ROOT / "src/backend/cuda/paths/cost_weights.inl"

Kind = tuple[str, str, str]  # The card, the precision and the job.
Weights = dict[tuple[Kind, str], NDArray[np.float64]]  # By kind and path.


@dataclass
class Time:
    path: str
    microseconds: float
    terms: NDArray[np.float64]


@dataclass
class Step:
    kind: Kind
    shape: str
    fitted: bool
    times: list[Time]

    @property
    def best(self) -> float:
        return min(time.microseconds for time in self.times)

    def loss(self, weights: Weights) -> float:
        """The time of the path that the model chooses, as a multiple of the best path's."""
        chosen = min(self.times, key=lambda time: float(weights[self.kind, time.path] @ time.terms))
        return chosen.microseconds / self.best


def read_steps(path: Path) -> list[Step]:
    steps: dict[tuple[Kind, str], Step] = {}
    with path.open() as file:
        for card, precision, job, shape, use, name, microseconds, terms in csv.reader(file):
            kind = (card, precision, job)
            step = steps.setdefault((kind, shape), Step(kind, shape, use == "fitted", []))
            step.times.append(Time(name, float(microseconds), np.array(terms.split(), dtype=float)))
    return list(steps.values())


def fit(steps: list[Step]) -> Weights:
    """Least squares of the relative errors. A path's error matters less the further it is from the best."""
    rows = defaultdict(list)
    for step in steps:
        for time in step.times if step.fitted else []:
            importance = step.best / time.microseconds
            rows[step.kind, time.path].append(np.append(time.terms / time.microseconds, 1) * importance)
    fitted = {key: nnls(np.array(own)[:, :-1], np.array(own)[:, -1])[0] for key, own in rows.items()}
    return {key: np.array([float(f"{weight:.3g}") for weight in own]) for key, own in fitted.items()}


def as_source(weights: Weights) -> str:
    lines = ["// Written by bench/fit_costs.py."]
    for ((card, precision, job), path), own in sorted(weights.items()):
        flags = f"{str(card == 'hopper').lower()}, {str(job == 'train').lower()}"
        numbers = ", ".join(f"{weight:g}" for weight in own)
        lines.append(f"SPRINTNN_COSTS({path}, {precision}, {flags}, {numbers})")
    return "\n".join(lines) + "\n"


def main() -> None:
    steps = read_steps(ROOT / "bench/path_times.csv")
    weights = fit(steps)
    WEIGHTS.write_text(as_source(weights))
    print("| Kernels | Shapes | Steps | Best path chosen | Mean loss | Worst loss |")
    print("|---|---|---|---|---|---|")
    for card in ("hopper", "other"):
        for fitted in (True, False):
            own = [step for step in steps if step.kind[0] == card and step.fitted == fitted]
            losses = np.array([step.loss(weights) for step in own])
            worst = own[int(losses.argmax())]
            where = f"{' '.join(worst.kind[1:])} `{worst.shape}`"
            print(
                f"| {card} | {'fitted' if fitted else 'unseen'} | {len(own)} | {np.sum(losses == 1)} "
                f"| {losses.mean() - 1:.1%} | {losses.max() - 1:.0%}, on {where} |"
            )


if __name__ == "__main__":
    main()
