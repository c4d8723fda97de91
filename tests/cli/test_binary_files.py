"""Files as NumPy writes them."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest

IMAGES = np.random.default_rng(0).integers(100, size=(40, 3, 5))
LABELS = IMAGES[:, 0, 1] // 40


def idx(array, code=0x08, dtype="u1"):
    return (
        struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.astype(dtype).tobytes()
    )


def model_from(sprintnn, data, labels="labels.npy"):
    sprintnn("train", data, "--labels", labels, "--hidden", "4", "--epochs", "2", "-o", "model")
    return Path("model").read_bytes()


@pytest.fixture
def expected(sprintnn):
    np.save("labels.npy", LABELS)
    np.save("plain.npy", IMAGES.astype(np.float32))
    return model_from(sprintnn, "plain.npy")


@pytest.mark.parametrize("dtype", ["u1", "i1", "<u2", ">i2", "<i4", "<i8", "<u8", "<f2", ">f4", "<f8"])
@pytest.mark.parametrize("order", "CF")
def test_every_npy_type_and_order_gives_the_same_model(sprintnn, expected, dtype, order):
    np.save("other.npy", IMAGES.astype(dtype, order=order))
    assert model_from(sprintnn, "other.npy") == expected


@pytest.mark.parametrize(("code", "dtype"), [(0x08, "u1"), (0x0B, ">i2"), (0x0D, ">f4"), (0x0E, ">f8")])
def test_idx_gives_the_same_model_plain_or_gzip(sprintnn, expected, code, dtype):
    Path("images").write_bytes(gzip.compress(idx(IMAGES, code, dtype)))
    Path("labels").write_bytes(idx(LABELS))
    assert model_from(sprintnn, "images", "labels") == expected


def test_labels_may_be_text(sprintnn, expected):
    Path("labels.txt").write_text("\n".join(["animal", *np.array(["cat", "dog", "eel"])[LABELS]]))
    model_from(sprintnn, "plain.npy", "labels.txt")
    described = sprintnn.json("inspect", "model")
    assert (described["targets"], described["classes"]) == (["animal"], ["cat", "dog", "eel"])


def test_a_matrix_holds_its_target_in_a_column(sprintnn):
    features = IMAGES.reshape(40, -1).astype(float)
    np.save("both.npy", np.column_stack([LABELS, features]))
    np.save("features.npy", features)
    sprintnn("train", "both.npy", "--target", "first", "-o", "model")
    for data in ("both.npy", "features.npy"):
        sprintnn("predict", "model", data, "-o", "out.npy")
        assert np.array_equal(np.load("out.npy"), LABELS)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (idx(IMAGES)[:-1], "ends inside"),
        (idx(IMAGES) + b"x", "more follows"),
        (gzip.compress(idx(IMAGES))[:-20], "gzip"),
        (struct.pack(">IIII", 0x803, 2**31 - 1, 1000, 1000), "too short"),
        (struct.pack(">IIII", 0x803, 0, 4000, 4000) + b"x", "no rows"),
        (idx(IMAGES[:39]), "39 rows"),
        (idx(np.full(IMAGES.shape, np.nan), 0x0D, ">f4"), "row 1, column 1"),
        (b"\x93NUMPY\x01\x00\x02\x00{}", "header"),
    ],
    ids=["cut", "long", "cut-gzip", "huge-claim", "no-rows", "other-count", "nan", "npy-header"],
)
def test_a_broken_file_is_named(sprintnn, expected, contents, message):
    Path("broken").write_bytes(contents)
    errors = sprintnn("train", "broken", "--labels", "labels.npy", "-o", "model", status=1).stderr
    assert "broken" in errors
    assert message in errors
