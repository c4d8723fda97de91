"""What the package does to the process that hosts it."""

import contextlib
import signal
import threading

import numpy as np
import pytest

from sprintnn import MLPClassifier

FIT_FORK_FIT = """
import os, signal, sys
import numpy as np, sprintnn

X = np.random.default_rng(0).normal(size=(512, 64))
def fit(device):
    estimator = sprintnn.MLPRegressor((128, 128), max_iter=1, batch_size=256, random_state=0, threads=2)
    return estimator.set_params(device=device).fit(X, X[:, 0]).predict(X)

on_cpu = fit("cpu")
fit(sys.argv[1])
if os.fork() == 0:
    signal.alarm(60)
    print("same" if np.array_equal(fit("cpu"), on_cpu) else "other", flush=True)
    try:
        fit(sys.argv[1])
    except sprintnn.DeviceError as error:
        print(error, flush=True)
    os._exit(0)
assert os.wait()[1] == 0
assert np.array_equal(fit("cpu"), on_cpu)
"""


@contextlib.contextmanager
def interrupted_after(seconds):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(seconds, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def test_fit_fork_and_fit_in_the_child(python, device):
    printed = python("-c", FIT_FORK_FIT, device)
    assert printed.startswith("same")
    assert ("does not survive a fork" in printed) == (device == "cuda")


def test_importing_loads_neither_cuda_nor_scikit_learn(python):
    loaded = python("-c", "import sprintnn; print(open('/proc/self/maps').read())")
    assert "sprintnn/_core" in loaded
    assert not any(name in loaded for name in ("libcuda", "libnvrtc", "libcublas", "/sklearn/"))


@pytest.mark.parametrize("members", [1, 3])
def test_another_thread_runs_during_a_fit_and_ctrl_c_ends_it(blobs, members):
    endless = MLPClassifier((64,), max_iter=10**8, members=members, threads=2, device="cpu")
    with interrupted_after(0.3):
        endless.fit(*blobs)
    assert np.mean(endless.set_params(max_iter=20, threads=1).fit(*blobs).predict(blobs[0]) == blobs[1]) > 0.9


def test_verbose_prints_each_epoch(blobs, capsys):
    MLPClassifier((4,), max_iter=3, verbose=True, threads=1).fit(*blobs)
    assert capsys.readouterr().err.count("loss") == 3


def test_ctrl_c_ends_a_prediction(blobs):
    # A petaflop, which would take hours if it ran to its end.
    wide = MLPClassifier((2048,) * 4, max_iter=1, threads=1).fit(blobs[0][:40], blobs[1][:40])
    rows = np.zeros((40_000_000, 3), np.float32)
    with interrupted_after(0.5):
        wide.model_.predict(rows, device="cpu")
