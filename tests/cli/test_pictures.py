"""Convolutional networks, and pictures from PNG and JPEG files."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

NETWORK = "conv:6:3,relu,maxpool:2,dense:16,relu"


def bars(rng, count):
    """Pictures of 12 x 10 with a red bar across or a blue bar down, channels last."""
    pictures = rng.integers(60, size=(count, 12, 10, 3), dtype=np.uint8)
    kinds = np.arange(count) % 2
    for picture, kind in zip(pictures, kinds, strict=True):
        at = rng.integers(2, 8)
        picture[(slice(None), at, 2) if kind else (at, slice(None), 0)] = 255
    return pictures, kinds


@pytest.fixture
def folder(sprintnn):
    pictures, kinds = bars(np.random.default_rng(0), 60)
    for i, (picture, kind) in enumerate(zip(pictures, kinds, strict=True)):
        place = Path("bars", ["across", "down"][kind])
        place.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(place / f"{i:02}.PNG")
    Path("bars/.DS_Store").write_text("litter")
    Path("bars/down/notes.txt").write_text("a note")
    done = sprintnn("train", "bars", "--network", NETWORK, "--epochs", 30, "--shift", 1, "-o", "model")
    assert "notes.txt" in done.stderr
    return pictures, kinds


def test_a_folder_for_each_class_trains_and_is_scored(sprintnn, folder):
    result = sprintnn.json("eval", "model", "bars")
    assert result["confusion"] == [[30, 0], [0, 30]]
    assert result["classes"][1] == {"name": "down", "rows": 30, "precision": 1, "recall": 1, "f1": 1}
    assert "precision" in sprintnn("eval", "model", "bars").stdout
    assert sprintnn("predict", "model", "bars").stdout.splitlines()[:2] == [
        "label,file",
        "across,across/00.PNG",
    ]
    assert sprintnn.json("inspect", "model")["picture"] == "3x12x10"


def test_files_and_arrays_in_either_order_give_the_same_scores(sprintnn, folder):
    pictures = folder[0][np.argsort(folder[1], kind="stable")]
    np.save("last.npy", pictures)
    np.save("first.npy", pictures.transpose(0, 3, 1, 2).astype(np.float32))
    scores = [
        sprintnn.json("predict", "model", x, "--scores")["scores"] for x in ("bars", "last.npy", "first.npy")
    ]
    assert scores[0] == scores[1] == scores[2]
    np.save("transposed.npy", pictures.transpose(0, 2, 1, 3))
    assert (
        "3x10x12, but the model takes 3x12x10"
        in sprintnn("predict", "model", "transposed.npy", status=1).stderr
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_upright(sprintnn, folder, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(folder[0][0]).resize((40, 48)).save("photo.jpg", exif=exif)
    ImageOps.exif_transpose(Image.open("photo.jpg")).save("upright.png")
    scores = [
        sprintnn.json("predict", "model", name, "--scores")["scores"] for name in ("photo.jpg", "upright.png")
    ]
    np.testing.assert_allclose(np.log(scores[0]), np.log(scores[1]), atol=0.02)


def test_a_damaged_picture_is_named(sprintnn, folder):
    Image.fromarray(folder[0][0]).resize((80, 96)).save("whole.jpg")
    for name, source in (("cut.png", "bars/down/01.PNG"), ("cut.jpg", "whole.jpg")):
        Path(name).write_bytes(Path(source).read_bytes()[:-150])
        assert name in sprintnn("predict", "model", name, status=1).stderr
    Path("bars/down/text.jpg").write_text("not a picture")
    assert "text.jpg: it is neither PNG nor JPEG" in sprintnn("eval", "model", "bars", status=1).stderr


@pytest.fixture
def recogniser(sprintnn, public_data):
    sprintnn("convert", public_data / "digits", "digits")
    return (
        public_data / "mnist" / "t10k-images-idx3-ubyte.gz",
        public_data / "mnist" / "t10k-labels-idx1-ubyte.gz",
    )


def test_the_imported_recogniser_gives_the_expected_scores(sprintnn, recogniser, public_data, device):
    images, labels = recogniser
    golden = np.load(public_data / "digits" / "golden_t10k_pm1.npy")
    assert (
        sprintnn.json("eval", "digits", images, "--labels", labels, "--device", device)["accuracy"] == 0.9915
    )
    sprintnn("predict", "digits", images, "--scores", "-o", "scores.npy", "--device", device)
    np.testing.assert_allclose(np.load("scores.npy"), golden, atol=1e-4)
    np.save(
        "few.npy",
        np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, 200 * 784, 16).reshape(-1, 28, 28),
    )
    sprintnn("predict", "digits", "few.npy", "--scores", "-o", "scores.npy", "--device", "reference")
    np.testing.assert_allclose(np.load("scores.npy"), golden[:200], atol=1e-4)


def test_dark_ink_on_paper_is_recognised_anywhere_in_a_picture(sprintnn, recogniser):
    digits = np.frombuffer(gzip.decompress(recogniser[0].read_bytes()), np.uint8, 8 * 784, 16).reshape(
        -1, 28, 28
    )
    rng = np.random.default_rng(0)
    Path("photos").mkdir()
    for i, digit in enumerate(digits):
        paper = Image.fromarray(rng.integers(170, 190, size=(300, 400), dtype=np.uint8)).convert("RGB")
        paper.paste((20, 30, 90), (20 * i, 100), Image.fromarray(digit).resize((170, 170)))
        paper.save(f"photos/{i}.jpg")
    Image.fromarray(255 - digits[0]).save("photos/inverted.png")
    done = sprintnn("predict", "digits", "photos")
    assert [line[0] for line in done.stdout.splitlines()[1:]] == list("721041497")
    assert "cropped" in done.stderr
    assert "inverted" in done.stderr
