import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gpu_required import skip_or_fail

import sprintnn


def run_python(*arguments, **environment):
    folder = Path(sprintnn.__file__).parents[1]
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        env={**os.environ, "PYTHONPATH": str(folder), **environment},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@functools.cache
def has_gpu():
    devices = json.loads(run_python("-m", "sprintnn", "devices", "--json"))["devices"]
    return any(device["name"] == "cuda:0" and device["usable"] for device in devices)


@pytest.fixture
def python():
    """Runs a fresh interpreter that finds the same package, and returns what it printed."""
    return run_python


@pytest.fixture
def command():
    """Runs the package's command, without the time that an interpreter takes to start."""

    def run(*arguments):
        program = Path(sprintnn.__file__).parent / "bin" / "sprintnn"
        done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture
def gpu():
    if not has_gpu():
        skip_or_fail("no GPU")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def blobs():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=300)
    features = (rng.normal(size=(300, 3)) + 6 * np.eye(3)[kinds]).astype(np.float32)
    return features, np.array(["iris", "rose", "tulip"])[kinds]
