"""Random typed tables give one model from every source, and a row's prediction depends on that row alone."""

import csv
import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from safetensors.numpy import load_file

import sprintnn
from sprintnn import MLPRegressor

ROWS = 90
START = datetime.datetime(2023, 12, 20)
# Only the first decimal shows which mark it has, so any other row alone needs the model to tell.
KINDS = {
    "decimal": lambda rng: [0.5, *(rng.integers(1000, 99999, ROWS - 1) / 1000).tolist()],
    "count": lambda rng: rng.integers(-5, 5000, ROWS).tolist(),
    "epoch": lambda rng: (1_700_000_000 + rng.integers(60, size=ROWS)).tolist(),
    "flag": lambda rng: (rng.random(ROWS) < 0.4).tolist(),
    "word": lambda rng: rng.choice(["Köln", "a, b", 'say "x"', "Total", "semi;colon"], ROWS).tolist(),
    "day": lambda rng: [
        START.date() + datetime.timedelta(int(days)) for days in rng.integers(400, size=ROWS)
    ],
    "time": lambda rng: [START + datetime.timedelta(seconds=int(s)) for s in rng.integers(9000, size=ROWS)],
}


@dataclass
class Convention:
    separator: str
    decimal: str
    date: str
    missing: str
    encoding: str

    def spell(self, value):
        if isinstance(value, datetime.date):
            return value.strftime(self.date + (" %H:%M:%S" if isinstance(value, datetime.datetime) else ""))
        if isinstance(value, float):
            return f"{value:.3f}".replace(".", self.decimal)
        return self.missing if value is None else value

    def write(self, path, columns):
        with open(path, "w", newline="", encoding=self.encoding) as file:
            writer = csv.writer(file, delimiter=self.separator)
            writer.writerows(
                [columns, *(map(self.spell, row) for row in zip(*columns.values(), strict=True))]
            )
        return path


CONVENTIONS = [
    Convention(",", ".", "%Y-%m-%d", "NA", "utf-8"),
    Convention(";", ",", "%d/%m/%Y", "", "cp1252"),
    Convention("\t", ".", "%m/%d/%y", "?", "utf-16"),
]
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


def random_table(rng):
    columns = {}
    for index, kind in enumerate(rng.choice(list(KINDS), rng.integers(1, 7))):
        gaps = rng.random(ROWS) < rng.choice([0, 0.15])
        # Empty rows at either end of a file are no rows.
        gaps[[0, -1]] = False
        columns[f"{kind} {index}"] = [
            None if gap else value for value, gap in zip(KINDS[kind](rng), gaps, strict=True)
        ]
    return columns


def weights_of(path):
    return {name: tensor.tobytes() for name, tensor in load_file(path).items()}


def parts_of(columns, rng):
    """Each of some rows alone, and then some subsets, with the columns in a new order."""
    whole = [row for row in range(ROWS) if any(values[row] is not None for values in columns.values())]
    for rows in [[row] for row in rng.choice(whole, 12)] + [
        [0, *rng.permutation(ROWS)[:size], -1] for size in (2, 30)
    ]:
        yield (
            rows,
            {name: [columns[name][row] for row in rows] for name in rng.permutation(list(columns)).tolist()},
        )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(12))
def test_every_source_gives_one_model_and_each_row_its_own_prediction(seed, command, tmp_path):
    rng = np.random.default_rng(seed)
    columns, y = random_table(rng), rng.normal(size=ROWS).round(3)
    sources = []
    for index, convention in enumerate(CONVENTIONS):
        data = convention.write(tmp_path / "train.csv", columns | {"y": y.tolist()})
        command(
            "train",
            data,
            "--hidden",
            8,
            "--epochs",
            2,
            "--bins",
            3,
            "--threads",
            1,
            "-o",
            tmp_path / f"file {index}",
        )
        sources.append(
            (tmp_path / f"file {index}", lambda part, c=convention: c.write(tmp_path / "new.csv", part))
        )
    for index, frame in enumerate(FRAMES):
        fitted = MLPRegressor((8,), max_iter=2, bins=3, random_state=0, threads=1).fit(frame(columns), y)
        fitted.save(tmp_path / f"frame {index}")
        sources.append((tmp_path / f"frame {index}", frame))

    expected = sprintnn.load(sources[0][0]).predict(pa.table(columns))
    assert np.isfinite(expected).all()
    assert np.ptp(expected) > 0
    for path, form in sources:
        assert weights_of(path) == weights_of(sources[0][0])
        model = sprintnn.load(path)
        for _, any_form in sources:
            np.testing.assert_array_equal(model.predict(any_form(columns)), expected)
        for rows, part in parts_of(columns, rng):
            np.testing.assert_array_equal(model.predict(form(part)), expected[rows], err_msg=str(part))
