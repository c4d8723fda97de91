"""Signals, kills and checkpoints, with real processes."""

import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

JOBS = {  # Each with epochs enough to outlast a signal on the CPU.
    "one": (["train", "--hidden", "48,48", "--dropout", 0.1], 400),
    "ensemble": (["train", "--hidden", "32", "--members", 3], 500),
    "search": (["search", "--hidden", "24", "--trials", 4, "--members", 2], 300),
}


@pytest.fixture
def rows(sprintnn):
    x = np.random.default_rng(0).normal(size=(2000, 5))
    np.savetxt("rows.csv", np.c_[x, np.sin(x).sum(axis=1)], delimiter=",")


def start(sprintnn, job, *more):
    """Returns once the first checkpoint is there."""
    arguments = [sprintnn.path, job[0], "rows.csv", *job[1:], "-o", "model", "--checkpoint", "state", *more]
    process = subprocess.Popen(
        list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    while not Path("state").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    return process


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_resumed_run_gives_the_same_model(sprintnn, rows, device, name, how):
    flags, epochs = JOBS[name]
    job = [*flags, "--device", device, "--epochs", epochs * (2 if device == "cuda" else 1)]
    process = start(sprintnn, job, "--quiet")
    process.send_signal(how)
    assert process.wait() == -how
    assert Path("model").exists() == (how == signal.SIGINT)
    assert sprintnn.json("eval", "state", "rows.csv")["rows"] == 2000

    done = sprintnn(job[0], "rows.csv", *job[1:], "-o", "model", "--checkpoint", "state", "--resume")
    assert "Resuming from state" in done.stderr
    sprintnn(job[0], "rows.csv", *job[1:], "-o", "unbroken", "--quiet")
    assert Path("model").read_bytes() == Path("unbroken").read_bytes()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_best_model_so_far(sprintnn, rows, how):
    process = start(
        sprintnn, ["train", "--hidden", "48", "--epochs", 10**6, "--lr-schedule", "constant"], "--quiet"
    )
    process.send_signal(how)
    output, _ = process.communicate(timeout=60)
    assert process.returncode == -how
    assert "Saved model" in output
    assert sprintnn.json("eval", "model", "rows.csv")["r2"] > 0
    with safe_open("state", "numpy") as checkpoint:
        assert checkpoint.get_tensor("states.0.first_moments").any()


def test_a_checkpoint_of_something_else_is_refused_and_kept(sprintnn, rows):
    def resume(*more, status=1, data="rows.csv", state="state"):
        flags = ["--hidden", 8, "--epochs", 2, "-o", "model", "--checkpoint", state, "--resume"]
        return sprintnn("train", data, *flags, *more, status=status).stderr

    assert "starts from the beginning" in resume(status=0)
    saved = Path("state").read_bytes()
    assert "other settings" in resume("--lr", 0.001)
    assert "other settings" in resume("--seed", 1)
    Path("fewer.csv").write_text("".join(Path("rows.csv").read_text().splitlines(keepends=True)[1:]))
    assert "other data" in resume(data="fewer.csv")
    assert Path("state").read_bytes() == saved
    Path("plain").write_bytes(Path("model").read_bytes())
    assert "a model, not a checkpoint" in resume(state="plain")
    Path("cut").write_bytes(saved[:-4])
    assert "checksum" in resume(state="cut")
    assert "missing/state" in resume(state="missing/state")
    assert "overwrite" in resume(state="model", status=2)
    assert (
        "needs the --checkpoint" in sprintnn("train", "rows.csv", "-o", "model", "--resume", status=2).stderr
    )
