import gzip
from pathlib import Path

import numpy as np
import pytest

BANNER = "%%MatrixMarket matrix "
GENERAL = [[4.0, 1.5, 0], [-2, 0.1234567890123456, 3], [0, 7, 1e-3]]
SYMMETRIC = [[1, 2, 0], [2, 4, 5], [0, 5, 6]]


def random(*shape, dtype=np.float64):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(dtype)


def read(sprintnn, content, status=0):
    """The 3-column matrix that the command finds in a file, or its message."""
    Path("in").write_bytes(content if isinstance(content, bytes) else content.encode())
    np.save("identity.npy", np.eye(3))
    done = sprintnn("matmul", "in", "identity.npy", "-o", "out.npy", status=status)
    assert Path("out.npy").exists() == (status == 0)
    return done.stderr if status else np.load("out.npy").tolist()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7, 30), (30, 9)),
        ((4, 7, 30), (4, 30, 9)),
        ((7, 30), (4, 30, 9)),
        ((4, 7, 30), (30,)),
        ((30,), (30, 9)),
    ],
)
def test_matmul_follows_numpy(sprintnn, device, left, right, order):
    a, b = random(*left), random(*right)
    np.save("a.npy", np.asarray(a, order=order))
    np.save("b.npy", np.asarray(b, order=order))
    report = sprintnn.json("matmul", "a.npy", "b.npy", "-o", "c.npy", "--device", device)
    assert report["shape"] == list((a @ b).shape)
    assert report["device"].startswith(device)
    np.testing.assert_allclose(np.load("c.npy"), a @ b, atol=1e-13, strict=True)


@pytest.mark.parametrize(
    ("left", "right", "flags", "result"),
    [
        ("f4", ">f4", [], "f4"),
        ("f4", "f8", [], "f8"),
        ("i8", "u1", [], "f8"),
        ("f8", "f8", ["--dtype", "float32"], "f4"),
    ],
)
def test_the_type_follows_the_inputs(sprintnn, left, right, flags, result):
    np.save("a.npy", np.array([[1024.5]]).astype(left))
    np.save("b.npy", np.array([[1]], right))
    sprintnn("matmul", "a.npy", "b.npy", "-o", "c.npy", *flags)
    np.testing.assert_array_equal(np.load("c.npy"), np.load("a.npy").astype(result), strict=True)


@pytest.mark.parametrize("name", ["c.csv", "c.mtx"])
def test_text_keeps_every_bit(sprintnn, name):
    a = random(5, 3) * np.logspace(-200, 200, 3)
    np.save("a.npy", a)
    np.save("identity.npy", np.eye(3))
    sprintnn("matmul", "a.npy", "identity.npy", "-o", name)
    written = (
        np.loadtxt(name, delimiter=",") if name == "c.csv" else np.loadtxt(name, skiprows=2).reshape(3, 5).T
    )
    assert written.tolist() == a.tolist() == read(sprintnn, Path(name).read_bytes())


def rows_of(separator, end="\n"):
    return "".join(separator.join(map(repr, row)) + end for row in GENERAL)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# from savetxt\n" + rows_of("  "), GENERAL),
        ("\ufeffa;b;c\r\n\r\n" + rows_of(";", ";\r\n").replace(".", ","), GENERAL),
        (gzip.compress(rows_of("\t").encode(), mtime=0), GENERAL),
        (BANNER + "array real general\n%\n\n2 3\n1\n2\n3\n4\n5\n6e0", [[1, 3, 5], [2, 4, 6]]),
        (BANNER + "Array Integer Symmetric\r\n3 3\r\n1\r\n2\r\n0\r\n4\r\n5\r\n6\r\n", SYMMETRIC),
        (BANNER + "array real skew-symmetric\n3 3\n1\n2\n3\n", [[0, -1, -2], [1, 0, -3], [2, 3, 0]]),
        (BANNER + "coordinate real general\n2 3 3\n1 3 .5\n2\t1  -1\n1 3 2\n", [[0, 0, 2.5], [-1, 0, 0]]),
        (BANNER + "coordinate real symmetric\n3 3 5\n1 1 1\n2 1 2\n2 2 4\n3 2 5\n3 3 6\n", SYMMETRIC),
        (BANNER + "coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n", [[0, 1, 0], [1, 0, 0], [0, 0, 1]]),
    ],
    ids=range(9),
)
def test_reads_each_kind_of_text(sprintnn, content, expected):
    assert read(sprintnn, content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no numbers"),
        ("1,2,3\n4,5\n", "line 2: it has 2 entries"),
        ("nan,nan,nan\n1,2,3\n", "line 1, column 1: 'nan'"),
        ("1,2,3\n#DIV/0!,5,6\n", "line 2, column 1"),
        ("1,,3\n", "line 1, column 2"),
        ("1,234;2;3\n", "decimals or thousands"),
        ("1,2\n", "cannot multiply 1 x 2 by 3 x 3"),
        (BANNER + "array complex general\n1 1\n1 0\n", "'complex' is not supported"),
        (BANNER + "array real general\n30000 30000\n1\n", "ends after 1"),
        (BANNER + "coordinate real general\n1000000 1000000 0\n", "sparse solver"),
        (BANNER + "coordinate real general\n3 3 1\n0 1 1\n", "line 3: the row is '0'"),
        (BANNER + "coordinate real general\n3 3 1\n1 1 1\n2 2 1\n", "line 4: more follows"),
        (BANNER + "coordinate real general\n3 3 1\n1 1\n", "line 3: it has 2 fields"),
        (BANNER + "coordinate real symmetric\n3 3 2\n2 1 1\n1 2 1\n", "both sides"),
        (BANNER + "array real symmetric\n2 3\n", "only a square"),
    ],
    ids=range(15),
)
def test_refuses_bad_text(sprintnn, content, message):
    error = read(sprintnn, content, status=1)
    assert error.startswith("sprintnn: in")
    assert message in error


@pytest.mark.parametrize(
    ("shape", "order"), [((60, 60), "C"), ((60, 60), "F"), ((50, 4, 4), "C"), ((3, 20, 20), "F")]
)
def test_invert_reports_the_condition_and_the_residual(sprintnn, device, shape, order):
    a = random(*shape, dtype=np.float32)
    np.save("a.npy", np.asarray(a, order=order))
    report = sprintnn.json("invert", "a.npy", "-o", "x.npy", "--device", device)
    x, a = np.load("x.npy"), a.astype(np.float64)
    assert x.dtype == np.float32
    assert np.abs(x - np.linalg.inv(a)).max() < 1e-3 * np.abs(x).max()
    assert report["condition"] == pytest.approx(np.linalg.cond(a, 1).max(), rel=1e-3)
    assert report["residual"] == pytest.approx(np.abs(a @ x - np.eye(shape[-1])).max(), rel=1e-3)


@pytest.mark.parametrize(
    ("matrix", "flags", "status", "message"),
    [
        (
            [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]],
            [],
            1,
            "a.npy: the matrix is singular to working precision",
        ),
        ([[1, 1], [1, 1 + 2e-7]], ["--dtype", "float32"], 1, "try float64"),
        ([[1, 2, 3], [4, 5, 6]], [], 1, "cannot invert 2 x 3"),
        ([[1, 2], [np.nan, 4]], [], 1, "row 2, column 1: the entry is NaN"),
        ([[1e300]], ["--dtype", "float32"], 1, "infinite in float32"),
        ([[[[1]]]], [], 1, "its shape is (1, 1, 1, 1)"),
        ([[[1]], [[2]]], [], 2, "only .npy can hold a batch"),
        ([[1]], ["--device", "cuda:99"], 1, "cannot use cuda:99"),
        ([[1]], ["--dtype", "half"], 2, "float32 or float64"),
    ],
)
def test_a_refusal_leaves_the_old_output(sprintnn, matrix, flags, status, message):
    np.save("a.npy", matrix)
    Path("x.csv").write_text("old")
    assert message in sprintnn("invert", "a.npy", "-o", "x.csv", *flags, status=status).stderr
    assert Path("x.csv").read_text() == "old"


def test_a_product_that_overflows_is_refused(sprintnn):
    np.save("a.npy", np.float32([[1e30]]))
    assert "--dtype float64" in sprintnn("matmul", "a.npy", "a.npy", "-o", "c.npy", status=1).stderr


def test_published_matrices(sprintnn, public_data):
    def invert(name, *flags, status=0):
        return sprintnn(
            "invert", public_data / "matrices" / name, "-o", "x.npy", *flags, status=status
        ).stderr

    assert "singular to working precision" in invert("karate.mtx", status=1)
    assert not Path("x.npy").exists()
    assert "warning" not in invert("west0067.mtx", "--dtype", "float32") + invert("LFAT5.mtx")
    assert "use --dtype float64" in invert("LFAT5.mtx", "--dtype", "float32", "--quiet")
