"""Real jobs under mpirun."""

import json
import os
import re
import shlex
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
        lines = [[self.command, *map(str, arguments)] for ranks, *arguments in programs for _ in range(ranks)]
        # Open MPI 5.0.7 crashes on its own syntax for several programs, so a shell picks each rank's.
        cases = " ".join(f"{rank}) exec {shlex.join(line)};;" for rank, line in enumerate(lines))
        return subprocess.Popen(
            [*LAUNCH, "-n", str(len(lines)), "sh", "-c", f"case $OMPI_COMM_WORLD_RANK in {cases} esac"],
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


def assert_same_weights(model, expected):
    for name, weights in load_file(expected).items():
        np.testing.assert_allclose(load_file(model)[name], weights, atol=1e-5, equal_nan=False)


@pytest.mark.parametrize(("ranks", "batch"), [(2, 50), (3, 2)])
def test_sharing_each_batch_matches_one_process(sprintnn, mpirun, device, ranks, batch):
    """203 rows leave the last batch's shares uneven or empty; at batch 2 the third rank never has a row."""
    job = ["train", "rows.csv", "--network", "dense:20,tanh,dropout:0.1", "--validation", 0, "--epochs", 2]
    job += ["--batch", batch, "--optimizer", "sgd", "--lr", 0.01, "--device", device, "--precision", "fp32"]
    alone = sprintnn.json(*job, "-o", "alone")
    output, errors = mpirun([ranks, *job, "-o", "shared", "--json"])
    assert json.loads(output)["loss"] == pytest.approx(alone["loss"], rel=1e-5)
    assert errors.count("too small to gain") + errors.count("take turns on that GPU") == 1
    assert_same_weights("shared", "alone")


def write_clicks(drifting):
    """Zipf-distributed items; if `drifting`, each run of rows is about a few of them."""
    rng = np.random.default_rng(0)
    weights = np.arange(1, 401) ** -1.05
    items = rng.choice(400, size=3001, p=weights / weights.sum())
    if drifting:
        items.sort()
    x = rng.normal(size=items.size)
    rows = (f"item{i},{a:.3f},{np.sin(i) + a:.3f}" for i, a in zip(items, x, strict=True))
    Path("clicks.csv").write_text("\n".join(["item,x,y", *rows]))
    return ["train", "clicks.csv", "--target", "y", "--hidden", 8, "--activation", "tanh", "--members", 1]


@pytest.mark.parametrize(("ranks", "drifting"), [(2, False), (3, True)])
def test_sharded_tables_match_one_process(sprintnn, mpirun, monkeypatch, device, ranks, drifting):
    job = [*write_clicks(drifting), "--batch", 100, "--epochs", 3, "--optimizer", "sgd", "--lr", 0.05]
    job += ["--device", device, "--precision", "fp32", *["--no-shuffle"] * drifting]
    alone = sprintnn.json(*job, "-o", "alone")
    monkeypatch.setenv("SPRINTNN_REPLICA_BYTES", str(4 * 64))
    output, errors = mpirun([ranks, *job, "-o", "shared", "--json", "--checkpoint", "state"])
    scores = json.loads(output)["validation"]
    assert scores.pop("baseline") == alone["validation"].pop("baseline")
    assert scores == pytest.approx(alone["validation"], rel=1e-4)
    assert_same_weights("shared", "alone")
    assert "'item' is sharded: each rank has copies of the 4 most frequent" in errors
    assert errors.count("have left their calibration") == drifting
    assert (re.search(r"(\d+) of \d+ steps spilled", errors)[1] != "0") == drifting

    plan = sprintnn("plan", "alone", "--ranks", ranks, "--device", "cpu").stdout
    assert "fetch_rows0" in plan
    assert "'item', if its rows are equally frequent, is sharded" in plan
    plan = sprintnn(
        "plan", "--data", "clicks.csv", "--batch", 100, "--ranks", ranks, "--device", "cpu"
    ).stdout
    # The default keeps statistics for each item and fold, and few of those rows recur within a step.
    assert re.search(r"'item' is sharded: each rank has copies of the [0-3] most frequent of 3718 rows", plan)


@pytest.mark.parametrize("job", [["train", "--members", 2], ["search", "--trials", 7, "--members", 2]])
def test_spread_members_match_one_process_exactly(sprintnn, mpirun, device, job):
    job = [*job, "rows.csv", "--hidden", 12, "--epochs", 3, "--device", device]
    sprintnn(*job, "-o", "alone")
    output, errors = mpirun([3, *job, "-o", "spread"])
    assert "Each of 3 ranks trains some of the networks" in errors
    assert output.count("Saved") == 1
    assert Path("spread").read_bytes() == Path("alone").read_bytes()


def test_a_lone_rank_takes_the_path_of_several(sprintnn, mpirun, monkeypatch, device):
    job = ["train", "rows.csv", "--network", "dense:20,tanh", "--epochs", 2, "--optimizer", "sgd"]
    job += ["--device", device, "--precision", "fp32"]
    sprintnn(*job, "-o", "alone")
    monkeypatch.setenv("SPRINTNN_LONE_RANK", "1")
    _, errors = mpirun([1, *job, "-o", "shared"])
    assert "Each of 1 rank takes" in errors
    assert ("with NCCL" in errors or "libnccl.so.2 was not found" in errors) == (device == "cuda")
    assert_same_weights("shared", "alone")


def test_three_ranks_learn_mnist(sprintnn, mpirun, public_data):
    def part(name):
        folder = public_data / "mnist"
        return folder / f"{name}-images-idx3-ubyte.gz", "--labels", folder / f"{name}-labels-idx1-ubyte.gz"

    _, errors = mpirun([3, "train", *part("train"), "--hidden", "256,256", "--epochs", 10, "-o", "model"])
    assert "Each of 3 ranks takes a part of every batch" in errors
    assert sprintnn.json("eval", "model", *part("t10k"))["accuracy"] >= 0.98


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (["fewer.csv"], "rank 1 has other data"),
        (["rows.csv", "--seed", 1], "rank 1 has other options"),
        (["rows.csv", "--device", "cpu"], "the same --device"),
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
    ]
    process = mpirun.start([*job, "--quiet", "-o", "model", "--checkpoint", "state"])
    while not Path("state").exists():
        assert process.poll() is None
        time.sleep(0.002)
    ranks = subprocess.check_output(["pgrep", "-P", str(process.pid)], text=True).split()
    os.kill(int(ranks[-1]), signal.SIGKILL)
    process.communicate(timeout=60)
    assert process.returncode != 0
    _, errors = mpirun([*job, "-o", "model", "--checkpoint", "state", "--resume"])
    assert "Resuming from state" in errors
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


def test_slurm_tasks_train_alone_unless_srun_offers_mpi(sprintnn, mpirun):
    shutil.copy(sprintnn.path, "alone")
    job = ["./alone", "train", "rows.csv", "--hidden", "4", "-o", "model"]
    task = {**os.environ, "SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "4"}
    assert "trains alone" in subprocess.run(job, env=task, capture_output=True, text=True, check=True).stderr
    assert Path("model").exists()
    done = subprocess.run(job, env={**task, "PMIX_RANK": "0"}, capture_output=True, text=True)
    assert "srun --mpi=none" in done.stderr


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one CPU")
def test_ranks_that_are_bound_to_one_core_say_so_once(mpirun):
    job = ["train", "rows.csv", "--hidden", "4", "--epochs", "1", "-o", "model"]
    assert "--bind-to none" not in mpirun([2, *job])[1]
    # A container may forbid mpirun's own binding, so each rank gets it from taskset.
    bound = [*LAUNCH, "-n", "2", "taskset", "-c", str(min(os.sched_getaffinity(0))), mpirun.command, *job]
    assert (
        subprocess.run(bound, capture_output=True, text=True, check=True).stderr.count("--bind-to none") == 1
    )


def test_the_plan_starts_a_sum_before_the_next_gradient(sprintnn, device):
    text = sprintnn("plan", "--workload", "table", "--ranks", 4, "--device", device).stdout
    assert text.index("start_sum2") < text.index("gradient1") < text.index("finish_sum2")
    assert "Each of 4 ranks" in text
