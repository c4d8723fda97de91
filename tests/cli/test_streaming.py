"""`predict` and `eval` take memory that does not grow with the rows."""

import json
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest


def under_cap(sprintnn, *arguments):
    """Runs the command in 80 MB of address space, which the rows or their predictions alone would fill."""
    done = subprocess.run(
        [sprintnn.path, *arguments, "--threads", "2", "--device", "cpu"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (80_000_000, 80_000_000)),
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("form", ["csv", "npy", "libsvm"])
def test_a_million_rows_stream(sprintnn, form):
    values = np.random.default_rng(0).integers(9, size=(1000, 21)) + np.eye(21)[20] / 2
    if form == "libsvm":
        block = "".join(f"{row[20]} 1:{row[0]} 20:{row[19]}\n" for row in values)
    else:
        block = "".join(",".join(f"{value:g}" for value in row) + "\n" for row in values)
    Path("few").write_text(block)
    sprintnn("train", "few", "--task", "regress", "--hidden", 4, "--epochs", 1, "-o", "model")
    with open("many", "wb") as many:
        np.save(many, np.tile(np.float32(values), (1000, 1))) if form == "npy" else many.write(
            block.encode() * 1000
        )
    few = sprintnn("predict", "model", "few").stdout.splitlines()[1:]
    assert under_cap(sprintnn, "predict", "model", "many").splitlines()[1:] == few * 1000
    expected = sprintnn.json("eval", "model", "few") | {"rows": 1_000_000}
    scores = json.loads(under_cap(sprintnn, "eval", "model", "many", "--json"))
    assert scores.pop("baseline") == pytest.approx(expected.pop("baseline"))
    assert scores == pytest.approx(expected)


def test_thousands_of_classes_stream(sprintnn):
    Path("data.csv").write_text("x,kind\n" + "".join(f"{row % 3000},k{row % 3000}\n" for row in range(9000)))
    sprintnn("train", "data.csv", "--hidden", 4, "--epochs", 1, "-o", "model")
    assert len(under_cap(sprintnn, "predict", "model", "data.csv").split()) == 9001
    assert json.loads(under_cap(sprintnn, "eval", "model", "data.csv", "--json"))["rows"] == 9000
