"""Outputs spare the inputs, the logs and the terminal, and a lack of room ends in a message."""

import contextlib
import os
import pty
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

COMMANDS = {
    "predict": ("flowers.csv", ["predict", "model", "-", "-o"]),
    "train": ("flowers.csv", ["train", "-", "--epochs", "1", "--hidden", "4", "-o"]),
    "convert": ("model", ["convert", "-"]),
    "invert": ("a.csv", ["invert", "-", "-o"]),
    "matmul": ("a.csv", ["matmul", "b.csv", "-", "-o"]),
}


def run(sprintnn, *arguments, limit=None, **streams):
    """`limit` is a resource and its size."""
    return subprocess.run(
        [sprintnn.path, *map(str, arguments)],
        preexec_fn=limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1]))),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | streams,
    )


@pytest.fixture
def inputs(flowers):
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("2,0\n0,4\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_file_on_standard_input_is_not_overwritten(sprintnn, inputs, command):
    name, arguments = COMMANDS[command]
    before = Path(name).read_bytes()
    with open(name) as source:
        done = run(sprintnn, *arguments, name, stdin=source)
    assert done.returncode == 2
    assert "overwrite" in done.stderr
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/1"])
@pytest.mark.parametrize("command", ["predict", "train", "convert"])
def test_standard_output_is_appended_to(sprintnn, inputs, command, output):
    name, arguments = COMMANDS[command]
    Path("log").write_text("earlier\n")
    with open(name) as source, open("log", "a") as log:
        assert run(sprintnn, *arguments, output, stdin=source, stdout=log).returncode == 0
    assert Path("log").read_bytes().startswith(b"earlier\n")
    assert b"tulip" in Path("log").read_bytes()


def test_the_name_of_another_format_gets_a_warning(sprintnn, flowers):
    assert "Warning: m.pt is a safetensors file" in sprintnn("convert", "model", "m.pt", "-q").stderr
    assert "safetensors file" in sprintnn("train", "flowers.csv", "--hidden", 4, "-o", "m.h5").stderr
    for name in ("m.safetensors", "m.onnx", "m"):
        assert "Warning" not in sprintnn("convert", "model", name).stderr


@pytest.mark.parametrize("style", [[], ["--quiet"]])
def test_training_outlives_a_checkpoint_on_a_full_disk(sprintnn, flowers, style):
    job = ["train", "flowers.csv", "--target", "kind", "--hidden", 20, *style]
    said = sprintnn(*job, "--checkpoint", "/dev/full", "-o", "again").stderr
    assert said.count("No space left") == 1
    assert Path("again").read_bytes() == Path("model").read_bytes()


def test_a_limit_on_file_size_is_named_and_leaves_no_file(sprintnn, flowers):
    before = set(os.listdir())
    done = run(sprintnn, "convert", "model", "copy", limit=(resource.RLIMIT_FSIZE, 512))
    assert done.returncode == 1
    assert "ulimit -f" in done.stderr
    assert set(os.listdir()) == before


def test_memory_that_ends_while_describing_wide_data_is_no_crash(sprintnn):
    np.save("wide.npy", np.random.default_rng(0).random((2, 200_000), np.float32))
    runs = [
        run(sprintnn, "inspect", "wide.npy", limit=(resource.RLIMIT_AS, megabytes * 1_000_000))
        for megabytes in (90, 130, 160)
    ]
    assert {(done.returncode, "out of memory" in done.stderr) for done in runs if done.returncode} == {
        (1, True)
    }


def test_an_onnx_file_is_refused_by_its_size(sprintnn):
    with open("huge.onnx", "wb") as file:
        file.truncate(3 << 30)
    done = run(sprintnn, "inspect", "huge.onnx", limit=(resource.RLIMIT_AS, 300 << 20))
    assert done.returncode == 1
    assert "over 2 GiB" in done.stderr


def test_trials_that_never_run_take_no_memory(sprintnn, flowers):
    job = ["search", "flowers.csv", "--trials", 100000, "--time", 0.5, "--threads", 1, "--device", "cpu"]
    done = run(sprintnn, *job, "--epochs", 2, "-o", "found", limit=(resource.RLIMIT_DATA, 150 << 20))
    assert done.returncode == 0, done.stderr


def test_a_search_goes_on_past_its_first_thousand_trials(sprintnn):
    Path("few.csv").write_text("x,y\n" + "".join(f"{i},{i + 0.5}\n" for i in range(20)))
    job = ["search", "few.csv", "--trials", 1010, "--hidden", 1, "--epochs", 1, "--members", 1]
    found = sprintnn.json(*job, "--validation", 0.3, "--device", "cpu", "-o", "found")
    assert sorted(trial["trial"] for trial in found["leaderboard"]) == list(range(1, 1011))


def on_terminal(sprintnn, *arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sprintnn.path, *arguments], stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "dumb"}
    ):
        os.close(theirs)
        shown = b""
        # Linux reports the end of a terminal's output as an error.
        with contextlib.suppress(OSError):
            while part := os.read(ours, 1 << 16):
                shown += part
    os.close(ours)
    return shown.decode()


def test_labels_and_names_do_not_steer_a_terminal(sprintnn):
    label, name = "r\x1b[31me\u202ed\x9b", "a\x1b[2J\u2066.csv"
    Path(name).write_text("x,kind\n" + "".join(f"{i},{label if i < 15 else 'blé'}\n" for i in range(30)))
    jobs = [
        ["train", name, "--hidden", "4", "-o", "model"],
        ["inspect", name],
        ["inspect", "model"],
        ["inspect", "model", "--json"],
        ["eval", "model", name],
        ["predict", "model", name],
    ]
    for job in jobs:
        shown = on_terminal(sprintnn, *job)
        assert "blé" in shown
        assert not set(shown) & set("\x1b\u202e\u2066\x9b"), job
    assert "no\\u001b[2J.csv" in on_terminal(sprintnn, "inspect", "no\x1b[2J.csv")
    assert label in sprintnn("predict", "model", name).stdout
