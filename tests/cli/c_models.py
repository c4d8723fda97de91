"""Compiles exported models, and compares them with the library."""

import ctypes
import itertools
import subprocess
import warnings
from pathlib import Path

import numpy as np

from sprintnn import load

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wdouble-promotion", "-Werror"]
_library_numbers = itertools.count()


def run(*command, status=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def compiled(*sources_and_flags, compiler="cc"):
    # The loader would hand back an earlier library of the same name.
    library = Path(f"model{next(_library_numbers)}.so").absolute()
    run(compiler, *STRICT, "-O2", "-shared", "-fPIC", *sources_and_flags, "-o", library, "-lm")
    return ctypes.CDLL(str(library))


def expected_of(path, data):
    """The library's outputs and Jacobians."""
    model = load(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        jacobians = model.gradients(data, device="cpu", threads=1)
        predict = model.predict if model.classes is None else model.predict_proba
        return predict(data, device="cpu", threads=1).reshape(jacobians.shape[:2]), jacobians


def call(library, rows, columns, name="net", suffix=""):
    """The outputs of both functions, which must be the same, and the Jacobians."""
    kind = np.float64 if suffix else np.float32
    rows = np.ascontiguousarray(rows, kind).reshape(len(rows), -1)
    outputs, again = np.full((2, len(rows), columns), np.nan, kind)
    jacobians = np.full((len(rows), columns, rows.shape[1]), np.nan, kind)
    for i, row in enumerate(rows):
        library[f"{name}_predict{suffix}"](row.ctypes, outputs[i].ctypes)
        library[f"{name}_jacobian{suffix}"](row.ctypes, again[i].ctypes, jacobians[i].ctypes)
    np.testing.assert_allclose(outputs, again, rtol=0, atol=1e-6 * np.abs(outputs).max(), equal_nan=False)
    return outputs, jacobians


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= 1e-5 * np.abs(expected).max()


def check_c(path, data, rows=None, flags=(), compiler="cc"):
    """Exports a model as net.c. `rows` are those of `data` as numbers. Returns what the library gives."""
    load(path).save("net.c")
    outputs, jacobians = expected_of(path, data)
    library = compiled("net.c", *flags, compiler=compiler)
    found = call(library, data if rows is None else rows, outputs.shape[1])
    assert_close(found[0], outputs)
    assert_close(found[1], jacobians)
    return outputs, jacobians
