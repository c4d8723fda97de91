"""Matrix Market and libsvm files as other programs write them."""

from pathlib import Path

import numpy as np
import pytest


def test_matrix_market_takes_the_exponents_of_fortran(sprintnn):
    Path("a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 4.0D+00\n2 2 5d-1\n")
    sprintnn("invert", "a.mtx", "-o", "inverse.npy")
    np.testing.assert_array_equal(np.load("inverse.npy"), [[0.25, 0], [0, 2]])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("comment", [' # 12" pipe', ' # "open', ' #"a"b', "#it's"])
def test_a_libsvm_comment_may_hold_anything(sprintnn, comment, end):
    rows = [f"{i % 2} 1:{i} 3:0.5{comment if i % 7 == 0 else ''}" for i in range(20)]
    Path("rows.svm").write_bytes(end.join([comment, *rows]).encode())
    found = sprintnn.json("inspect", "rows.svm")
    assert (found["format"], found["rows"]) == ("libsvm", 20)
    Path("rows.svm").write_bytes(end.join([comment, *rows, "1 2:x"]).encode())
    assert "line 22" in sprintnn("inspect", "rows.svm", status=1).stderr
