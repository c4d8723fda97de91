"""The ISPASS digit recogniser's replacement, against the original's output and its specification."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest

IMAGES = "t10k-images-idx3-ubyte"


@pytest.fixture
def suite(sprintnn, public_data):
    """Lays out data/ as the original expects, and returns the folder of expected results."""
    Path("data").mkdir()
    for weights in (public_data / "digits").glob("*.wei"):
        shutil.copyfile(weights, Path("data", weights.name))
    Path("data", IMAGES).write_bytes(gzip.decompress((public_data / "mnist" / f"{IMAGES}.gz").read_bytes()))
    return public_data / "digits"


def test_legacy_prints_what_the_original_does(sprintnn, suite, device):
    done = sprintnn("digits", 10000, "--legacy", "--device", device)
    assert done.stdout == (suite / "legacy_stdout_10000.txt").read_text()
    np.testing.assert_allclose(np.fromfile("out.res"), np.fromfile(suite / "legacy_out.res"), atol=1e-5)


def test_by_default_the_scaling_and_the_pick_are_right(sprintnn, suite):
    golden = np.load(suite / "golden_t10k_pm1.npy")
    picks = sprintnn("digits", 10000).stdout.splitlines()[-1].split(" ")
    assert list(map(int, picks)) == list(golden.argmax(axis=1))
    np.testing.assert_allclose(np.fromfile("out.res"), golden[0], atol=1e-4)


def test_pictures_are_drawn_on_the_canvas(sprintnn, suite):
    lines = sprintnn("digits", 2, "-v").stdout.split("\n")
    pixels = np.fromfile(Path("data", IMAGES), np.uint8, 2 * 784, offset=16).reshape(2, 28, 28)
    expected = []
    for picture in np.pad(pixels, ((0, 0), (0, 1), (0, 1))):
        expected += ["", *("".join("0" if p >= 129 else " " for p in row) for row in picture)]
    assert lines[4:] == [*expected, "NUM=2", "7 2", ""]


@pytest.mark.parametrize(
    ("file", "keep", "count", "message"),
    [
        ("lw3.wei", None, 1, "lw3.wei is missing"),
        ("lw2.wei", 100, 1, "must have 31200 bytes, and has 100"),
        (IMAGES, None, 1, f"{IMAGES} is missing"),
        (IMAGES, 2000, 3, "image 3"),
        (IMAGES, 10**8, 10001, "10000 images, so NUM cannot be 10001"),
    ],
)
def test_a_short_or_missing_file_is_an_error(sprintnn, suite, file, keep, count, message):
    path = Path("data", file)
    if keep is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:keep])
    done = sprintnn("digits", count, status=1)
    assert message in done.stderr
    assert not done.stdout
    assert not Path("out.res").exists()


def test_num_must_be_positive(sprintnn):
    assert "NUM must be above 0" in sprintnn("digits", 0, status=2).stderr
