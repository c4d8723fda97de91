"""Real jobs under mpirun."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

LAUNCH = [
    "mpirun",
    "--oversubscribe",
    "--allow-run-as-root",
    "--bind-to",
    "none",
    "--mca",
    "btl",
    "self,vader",
]
LAUNCH += ["--mca", "mpi_yield_when_idle", "1"]


class Mpirun:
    def __init__(self, command):
        self.command = command

    def start(self, *programs):
        """Each program is a count of ranks and their arguments."""
        line = []
        for ranks, *arguments in programs:
            line += [":", "-n", ranks, self.command, *arguments]
        return subprocess.Popen(
            [*LAUNCH, *map(str, line[1:])],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, *programs, succeeds=True):
        process = self.start(*programs)
        output, errors = process.communicate(timeout=300)
        assert (process.returncode == 0) == succeeds, errors
        return output, errors


@pytest.fixture
def mpirun(sprintnn):
    if not shutil.which("mpirun") or not Path(sprintnn.path).with_name("libsprintnn_mpi.so").exists():
        pytest.skip("built without MPI")
    x = np.random.default_rng(0).normal(size=(203, 5))
    np.savetxt("rows.csv", np.c_[x, np.sin(x).sum(axis=1)], delimiter=",")
    return Mpirun(sprintnn.path)


@pytest.mark.parametrize(("ranks", "batch"), [(2, 50), (3, 2)])
def test_sharing_each_batch_matches_one_process(sprintnn, mpirun, ranks, batch):
    """203 rows leave the last batch's shares uneven or empty; at batch 2 the third rank never has a row."""
    job = ["train", "rows.csv", "--network", "dense:20,tanh,dropout:0.1", "--validation", 0, "--epochs", 2]
    job += ["--batch", batch, "--optimizer", "sgd", "--lr", 0.01]
    alone = sprintnn.json(*job, "-o", "alone")
    output, errors = mpirun([ranks, *job, "-o", "shared", "--json"])
    assert json.loads(output)["loss"] == pytest.approx(alone["loss"], rel=1e-5)
    assert errors.count("too small to gain") == 1
    for name, weights in load_file("alone").items():
        np.testing.assert_allclose(load_file("shared")[name], weights, atol=1e-5)


@pytest.mark.parametrize("job", [["train", "--members", 2], ["search", "--trials", 7, "--members", 2]])
def test_spread_members_match_one_process_exactly(sprintnn, mpirun, job):
    job = [*job, "rows.csv", "--hidden", 12, "--epochs", 3]
    sprintnn(*job, "-o", "alone")
    output, _ = mpirun([3, *job, "-o", "spread"])
    assert output.count("Saved") == 1
    assert Path("spread").read_bytes() == Path("alone").read_bytes()


def test_three_ranks_learn_mnist(sprintnn, mpirun, public_data):
    def part(name):
        folder = public_data / "mnist"
        return folder / f"{name}-images-idx3-ubyte.gz", "--labels", folder / f"{name}-labels-idx1-ubyte.gz"

    mpirun([3, "train", *part("train"), "--hidden", "256,256", "--epochs", 10, "-o", "model"])
    assert sprintnn.json("eval", "model", *part("t10k"))["accuracy"] >= 0.98


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (["fewer.csv"], "rank 1 has other data"),
        (["rows.csv", "--seed", 1], "rank 1 has other options"),
        (["absent.csv"], "rank 1: "),
    ],
)
def test_ranks_that_differ_end_with_one_message(mpirun, other, message):
    Path("fewer.csv").write_text("".join(Path("rows.csv").read_text().splitlines(keepends=True)[1:]))
    job = ["train", "--hidden", 4, "-o", "model"]
    _, errors = mpirun([1, *job, "rows.csv"], [1, *job, *other], succeeds=False)
    assert message in errors
    assert errors.count("sprintnn: ") == 1
    assert not Path("model").exists()


@pytest.mark.parametrize("members", [1, 3])
def test_a_job_ends_when_a_rank_dies_and_then_resumes(mpirun, members):
    job = [
        2,
        "train",
        "rows.csv",
        "--hidden",
        64,
        "--epochs",
        3000,
        "--batch",
        64,
        "--members",
        members,
        "--quiet",
    ]
    process = mpirun.start([*job, "-o", "model", "--checkpoint", "state"])
    while not Path("state").exists():
        assert process.poll() is None
        time.sleep(0.002)
    ranks = subprocess.check_output(["pgrep", "-P", str(process.pid)], text=True).split()
    os.kill(int(ranks[-1]), signal.SIGKILL)
    process.communicate(timeout=60)
    assert process.returncode != 0
    mpirun([*job, "-o", "model", "--checkpoint", "state", "--resume"])
    mpirun([*job, "-o", "unbroken"])
    assert Path("model").read_bytes() == Path("unbroken").read_bytes()


def test_without_mpi_several_ranks_are_told_what_is_missing(sprintnn):
    shutil.copy(sprintnn.path, "alone")
    launched = {**os.environ, "OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_RANK": "0"}
    done = subprocess.run(
        ["./alone", "train", "rows.csv", "-o", "model"], env=launched, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "one of 4 ranks, but MPI is missing" in done.stderr


def test_the_plan_starts_a_sum_before_the_next_gradient(sprintnn):
    text = sprintnn("plan", "--workload", "table", "--ranks", 4).stdout
    assert text.index("start_sum2") < text.index("gradient1") < text.index("finish_sum2")
    assert "Each of 4 ranks" in text
