"""`field` and `render`, and the encodings of coordinates in `train` and the exports."""

import base64
import io
import json
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from c_models import check_c
from exports import check_export
from PIL import Image

from sprintnn import load

BRIEF = ("--steps", 3, "--device", "cpu", "--threads", 1)
SMALL_GRID = "hashgrid:levels=5:log2=7:base=3:growth=1.8"


def centres(*sides):
    """A row for each cell, with x changing fastest."""
    axes = np.meshgrid(*[(np.arange(side) + 0.5) / side for side in reversed(sides)], indexing="ij")
    return np.stack([axis.ravel() for axis in reversed(axes)], 1).astype(np.float32)


def scene(width=40, height=24):
    x, y = centres(width, height).T
    colours = np.stack([x, np.sin(9 * y) ** 2, (x - 0.3) ** 2 + (y - 0.6) ** 2 < 0.05], 1)
    return np.round(255 * colours).astype(np.uint8).reshape(height, width, 3)


def psnr(found, expected, peak=1):
    return 10 * np.log10(peak**2 / np.mean((found.astype(float) - expected) ** 2))


def rendered(sprintnn, *flags):
    sprintnn("render", "model", "-o", "drawn.npy", "--device", "cpu", *flags)
    return np.load("drawn.npy")


def test_a_picture_is_fitted_drawn_and_predicted(sprintnn, device):
    picture = scene()
    Image.fromarray(picture).save("scene.png")
    job = ["field", "scene.png", "--steps", 300, "--batch", 700, "--device", device]
    done = sprintnn(*job, "-o", "model", "--json")
    result = json.loads(done.stdout)
    assert len(re.findall(r"Step \d+/300: PSNR", done.stderr)) == 10
    assert (result["steps"], result["size"], result["targets"]) == (300, "40x24", ["red", "green", "blue"])
    assert result["device"].startswith(device)
    assert result["psnr"] > 35
    drawn = rendered(sprintnn)
    assert psnr(drawn, picture / 255) == pytest.approx(result["psnr"], abs=0.01)

    pd.DataFrame(centres(40, 24), columns=["x", "y"])[["y", "x"]].to_csv("points.csv", index=False)
    sprintnn("predict", "model", "points.csv", "-o", "points.npy")
    assert np.abs(np.load("points.npy") - drawn.reshape(-1, 3)).max() < 1e-4
    sprintnn("render", "model", "-o", "drawn.png", "--size", "120x72", "--device", device)
    assert np.abs(np.asarray(Image.open("drawn.png"))[1::3, 1::3] - 255 * drawn.clip(0, 1)).max() < 0.6
    sprintnn(*job, "-o", "again")
    assert Path("again").read_bytes() == Path("model").read_bytes()


@pytest.mark.parametrize("network", ["fourier:32:sigma=2,dense:32,relu", "dense:48,sine:omega=15," * 2])
def test_waves_fit_a_picture_in_float32(sprintnn, device, network):
    Image.fromarray(scene()[..., 1]).save("grey.png")
    job = ["field", "grey.png", "-o", "model", "--network", network, "--steps", 300, "--device", device]
    result = sprintnn.json(*job)
    assert (result["precision"], result["targets"]) == ("fp32", ["grey"])
    assert result["psnr"] > 35
    assert "too few digits" in sprintnn(*job, "--precision", "bf16", status=2).stderr


@pytest.mark.parametrize(
    ("dtype", "shift", "order"), [("u1", 0, "C"), (">i2", -900, "F"), ("f2", 0, "C"), ("f8", 1e9, "F")]
)
def test_a_volume_keeps_its_axes_and_its_units(sprintnn, dtype, shift, order):
    x, y, z = centres(12, 8, 5).T.astype(float)
    volume = (shift + np.round(200 * x + 40 * y * z)).reshape(5, 8, 12)
    np.save("volume.npy", volume.astype(dtype, order=order))
    result = sprintnn.json("field", "volume.npy", "-o", "model", "--steps", 200, "--device", "cpu")
    drawn = rendered(sprintnn)
    assert np.abs(drawn - volume).max() < 2
    peak = 255 if dtype == "u1" else np.ptp(volume)
    assert psnr(drawn, volume, peak) == pytest.approx(result["psnr"], abs=0.1)
    assert np.abs(rendered(sprintnn, "--size", "12x8") - drawn[2]).max() < 1e-3


def test_a_picture_of_16_bits_gives_values_up_to_1(sprintnn):
    Image.fromarray(scene()[..., 0].astype(np.uint16) * 257).save("deep.png")
    sprintnn("field", "deep.png", "-o", "model", "--steps", 100, "--device", "cpu")
    assert np.abs(rendered(sprintnn) - scene()[..., 0] / 255).max() < 0.02


def test_the_report_holds_the_original_the_fit_and_the_error(sprintnn):
    Image.fromarray(scene()).save("<b>.png")
    sprintnn("field", "<b>.png", "-o", "model", "--report", "fit.html", *BRIEF)
    page = Path("fit.html").read_text()
    assert "<b>" not in page
    original, fit, error = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(text, validate=True))))
        for text in re.findall(r'base64,([^"]*)"', page)
    )
    assert np.array_equal(original, scene())
    assert np.abs(fit - 255 * rendered(sprintnn).clip(0, 1)).max() < 0.6
    assert error.shape == (24, 40)


def test_ctrl_c_saves_the_model_so_far(sprintnn):
    np.save("scene.npy", scene(16, 16))
    job = [sprintnn.path, "field", "scene.npy", "-o", "model", "--steps", "30000", "--device", "cpu"]
    with subprocess.Popen(job, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        running.stderr.readline()
        running.send_signal(signal.SIGINT)
        assert "Stopped fitting" in running.communicate()[0]
    assert psnr(rendered(sprintnn), scene(16, 16), 255) > 25


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.arange(5), "its shape is (5)"),
        (np.zeros((0, 8)), "its shape is (0, 8)"),
        (np.ones((3, 3)), "every value is 1"),
        (np.array([[0, 1, 2], [3, 4, np.nan]], order="F"), "the value at [1, 2] is nan"),
    ],
)
def test_an_array_that_is_no_field_is_refused(sprintnn, array, words):
    np.save("bad.npy", array)
    assert f"bad.npy: {words}" in sprintnn("field", "bad.npy", "-o", "model", status=1).stderr
    assert not Path("model").exists()


def test_mistakes_name_their_remedy(sprintnn, flowers):
    assert "train --network" in sprintnn("field", "flowers.csv", "-o", "field", status=1).stderr
    assert "not a function of two" in sprintnn("render", "model", "-o", "a.png", status=2).stderr
    np.save("scene.npy", scene())
    sprintnn("field", "scene.npy", "-o", "field", *BRIEF)
    assert (
        "--steps must be above 0" in sprintnn("field", "scene.npy", "-o", "f", "--steps", 0, status=2).stderr
    )
    assert ".png or .npy" in sprintnn("render", "field", "-o", "a.jpg", status=2).stderr
    for size in ("8", "8x0", "8x8x8", "99999x99999"):
        assert (
            "a width and a height"
            in sprintnn("render", "field", "-o", "a.png", "--size", size, status=2).stderr
        )
    Path("towns.csv").write_text(
        "x,town,y\n" + "".join(f"{i / 7},{'ab'[i % 2]}z,{i / 3}\n" for i in range(30))
    )
    refusal = sprintnn("train", "towns.csv", "-o", "m", "--network", "hashgrid", status=1).stderr
    assert "a hash grid takes plain numbers" in refusal


def write_heights(axes, rows=1500):
    """Coordinates in their own units, and a target that a plain network is slow to learn."""
    x = np.random.default_rng(0).uniform(size=(rows, axes))
    points = (x * [300, 2, 50, 1][:axes] + [-100, 5, 0, 0][:axes]).astype(np.float32)
    np.save("points.npy", points)
    np.save("heights.npy", np.sin(25 * x[:, 0]) + x[:, -1])
    return ["train", "points.npy", "--labels", "heights.npy", "-o", "model"], points


@pytest.mark.parametrize(
    "network",
    [SMALL_GRID + ",dense:32,relu", "fourier:48:sigma=3,dense:32,relu", "dense:64,sine:omega=15," * 2],
)
def test_train_scales_a_table_of_coordinates_to_the_encodings_box(sprintnn, device, network):
    job, _ = write_heights(2)
    assert sprintnn.json(*job, "--network", network, "--device", device)["validation"]["r2"] > 0.95
    x, y = centres(50, 4).T
    assert np.abs(rendered(sprintnn, "--size", "50x4").ravel() - np.sin(25 * x) - y).mean() < 0.2
    assert "give one with --size" in sprintnn("render", "model", "-o", "a.png", status=2).stderr


@pytest.mark.parametrize(
    ("axes", "encoding"),
    [
        (1, "hashgrid:levels=3:features=1:log2=4:base=9"),
        (2, SMALL_GRID),
        (3, SMALL_GRID + ":features=8:blend=smoothstep"),
        (4, SMALL_GRID + ":features=4"),
        (2, "skip(fourier:5:sigma=1)"),
        (2, "dense:8,sine:omega=5"),
    ],
)
def test_c_and_onnx_give_the_librarys_results(sprintnn, axes, encoding):
    job, points = write_heights(axes, 200)
    sprintnn(*job, "--network", encoding + ",dense:8,tanh", "--epochs", 5, "--lr", 0.02, "--device", "cpu")
    # Some lie outside the box.
    points = (1.2 * points - 0.2 * points.mean(0))[:50]
    np.save("new.npy", points)
    check_export(sprintnn, "new.npy", lambda _: points)
    _, jacobians = check_c("model", points)
    assert jacobians.any()


def test_fourier_frequencies_stay_fixed_in_further_training(sprintnn):
    job, _ = write_heights(2, 200)
    sprintnn(*job, "--network", "fourier:8", "--epochs", 1, "--device", "cpu")
    sprintnn(*job[:-1], "tuned", "--init", "model", "--epochs", 1, "--device", "cpu")
    before, after = load("model").weights, load("tuned").weights
    assert np.array_equal(before["layers.0.weight"], after["layers.0.weight"])
    assert not np.array_equal(before["layers.1.weight"], after["layers.1.weight"])


def test_plan_shows_each_levels_mapping_for_the_datas_points(sprintnn):
    job, _ = write_heights(2)
    plan = ["plan", "--data", *job[1:4], "--network", "hashgrid:levels=6:growth=3", "--device", "cpu"]
    levels = sprintnn.json(*plan, "--batch", 1024)["grid"]["levels"]
    assert [level["side"] for level in levels] == [16 * 3**i for i in range(6)]
    assert (levels[0]["mapping"], levels[-1]["mapping"]) == ("owners", "atomics")
    assert all(
        (level["owners_us"] < level["atomics_us"]) == (level["mapping"] == "owners") for level in levels
    )
    assert "hottest line" in sprintnn(*plan).stdout
    assert "cannot share a hash grid" in sprintnn(*plan, "--ranks", 2, status=2).stderr
