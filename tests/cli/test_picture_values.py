"""Pictures and arrays reach the network with the values and the axes that their files hold."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SIGNALS = "conv:4:1x3,relu,globalpool"


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(values, gamma=None):
    """Encodes uint8 or uint16 values as a PNG file. A third axis holds RGB or RGBA."""
    colours = 0 if values.ndim == 2 else {3: 2, 4: 6}[values.shape[2]]
    header = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], 8 * values.itemsize, colours, 0, 0, 0)
    lines = b"".join(b"\0" + line.astype(values.dtype.newbyteorder(">")).tobytes() for line in values)
    stated = b"" if gamma is None else chunk(b"gAMA", struct.pack(">I", round(gamma * 100000)))
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + stated
        + chunk(b"IDAT", zlib.compress(lines))
        + chunk(b"IEND", b"")
    )


def jpeg(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=95)
    return file.getvalue()


def scores(sprintnn, data):
    return sprintnn.json("predict", "model", data, "--scores")["scores"]


def train_on_noise(sprintnn, shape, dtype, least, most):
    """A model whose scores depend on every value. Gives one more such picture."""
    pictures = np.random.default_rng(0).integers(least, most, size=(41, *shape), dtype=dtype)
    np.save("x.npy", pictures[1:])
    np.save("y.npy", np.arange(40) % 2)
    sprintnn("train", "x.npy", "--labels", "y.npy", "--hidden", 8, "--epochs", 1, "-o", "model")
    return pictures[0]


def test_levels_that_only_16_bits_tell_apart_are_learnt(sprintnn):
    rng = np.random.default_rng(0)
    for level in (1030, 1120):
        Path("scans", str(level)).mkdir(parents=True)
        for i in range(20):
            values = rng.integers(level - 5, level + 5, size=(6, 6), dtype=np.uint16)
            Path("scans", str(level), f"{i}.png").write_bytes(png(values))
    sprintnn("train", "scans", "--hidden", 8, "--epochs", 60, "-o", "model")
    assert sprintnn.json("eval", "model", "scans")["accuracy"] == 1
    np.save("last.npy", values[None])
    assert scores(sprintnn, "scans/1120/19.png") == scores(sprintnn, "last.npy")


@pytest.mark.parametrize("gamma", [None, 1.0, 0.45455, 2.0])
@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 3)])
@pytest.mark.parametrize(("dtype", "least", "most"), [(np.uint8, 0, 256), (np.uint16, 1000, 4096)])
def test_a_png_gives_its_stored_values(sprintnn, gamma, shape, dtype, least, most):
    values = train_on_noise(sprintnn, shape, dtype, least, most)
    Path("one.png").write_bytes(png(values, gamma))
    np.save("one.npy", values[None])
    assert scores(sprintnn, "one.png") == scores(sprintnn, "one.npy")


def test_16_bits_are_scaled_for_a_model_of_8_and_set_on_white(sprintnn):
    values = train_on_noise(sprintnn, (6, 7, 3), np.uint8, 0, 256)
    deep = np.dstack([values.astype(np.uint16) * 257, np.full((6, 7), 65535, np.uint16)])
    deep[0, :, 3], values[0] = 0, 255
    Path("one.png").write_bytes(png(deep))
    np.save("one.npy", values[None])
    assert scores(sprintnn, "one.png") == scores(sprintnn, "one.npy")


def test_stray_bytes_in_a_jpeg_are_skipped_but_lost_pixels_are_refused(sprintnn):
    whole = jpeg(Image.fromarray(train_on_noise(sprintnn, (32, 32, 3), np.uint8, 0, 256)))
    stray = whole.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1)
    Path("whole.jpg").write_bytes(whole)
    for contents in (stray, whole[:-2] + bytes(40) + whole[-2:]):
        Path("stray.jpg").write_bytes(contents)
        assert scores(sprintnn, "stray.jpg") == scores(sprintnn, "whole.jpg")
    for contents in (whole, stray):
        Path("cut.jpg").write_bytes(contents[:-300])
        assert "cut.jpg" in sprintnn("predict", "model", "cut.jpg", status=1).stderr


def test_a_cmyk_jpeg_has_the_colours_that_pillow_gives_it(sprintnn):
    train_on_noise(sprintnn, (16, 16, 3), np.uint8, 0, 256)
    inks = np.random.default_rng(1).integers(200, size=(16, 16, 4), dtype=np.uint8)
    Path("print.jpg").write_bytes(jpeg(Image.frombytes("CMYK", (16, 16), inks.tobytes())))
    Image.open("print.jpg").convert("RGB").save("screen.png")
    np.testing.assert_allclose(scores(sprintnn, "print.jpg"), scores(sprintnn, "screen.png"), atol=2e-3)


def train_on_signals(sprintnn, signals, shape):
    np.save("x.npy", signals)
    np.save("y.npy", np.arange(len(signals)) % 2)
    network = f"input:{shape},{SIGNALS}"
    return ["train", "x.npy", "--labels", "y.npy", "--network", network, "--epochs", 2, "-o", "model"]


@pytest.mark.parametrize(
    ("shape", "first", "order"),
    [
        ("3x1x16", (3, 16), (0, 2, 1)),
        ("3x1x16", (3, 1, 16), (0, 2, 3, 1)),
        ("6x5x7", (6, 5, 7), (0, 2, 3, 1)),
    ],
)
def test_channels_first_and_last_train_and_predict_alike(sprintnn, shape, first, order):
    signals = np.random.default_rng(0).normal(size=(40, *first)).astype(np.float32)
    np.save("first.npy", signals)
    np.save("last.npy", signals.transpose(order))
    np.save("flat.npy", signals.reshape(40, -1))
    assert "Transposed" not in sprintnn(*train_on_signals(sprintnn, signals, shape)).stderr
    expected = scores(sprintnn, "first.npy")
    assert scores(sprintnn, "last.npy") == expected
    assert "Transposed" in sprintnn(*train_on_signals(sprintnn, signals.transpose(order), shape)).stderr
    for name, note in [("first.npy", ""), ("last.npy", "Transposed"), ("flat.npy", "channel after channel")]:
        assert scores(sprintnn, name) == expected
        said = sprintnn("predict", "model", name).stderr
        assert note in said if note else not said


def test_a_declared_shape_overrides_the_guess_that_channels_are_last(sprintnn):
    signals = np.random.default_rng(0).normal(size=(40, 6, 5, 3)).astype(np.float32)
    np.save("flat.npy", signals.reshape(40, -1))
    sprintnn(*train_on_signals(sprintnn, signals, "6x5x3"))
    assert scores(sprintnn, "x.npy") == scores(sprintnn, "flat.npy")


def test_axes_that_fit_in_neither_order_are_refused_in_training_as_in_prediction(sprintnn):
    signals = np.random.default_rng(0).normal(size=(40, 6, 8)).astype(np.float32)
    assert "takes 3x1x16" in sprintnn(*train_on_signals(sprintnn, signals, "3x1x16"), status=1).stderr
    np.save("other.npy", signals)
    sprintnn(*train_on_signals(sprintnn, signals.reshape(40, 3, 16), "3x1x16"))
    assert "takes 3x1x16" in sprintnn("predict", "model", "other.npy", status=1).stderr
