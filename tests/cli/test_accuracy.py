"""Real data, from file to score."""

from pathlib import Path

import pytest

FASHION = Path("/usr/share/datasets/fashion-mnist")


def accuracy_on_images(sprintnn, folder, device):
    def files(part):
        return folder / f"{part}-images-idx3-ubyte.gz", "--labels", folder / f"{part}-labels-idx1-ubyte.gz"

    sprintnn(
        "train", *files("train"), "--hidden", "256,256", "--epochs", "10", "--device", device, "-o", "model"
    )
    return sprintnn.json("eval", "model", *files("t10k"), "--device", "cpu")["accuracy"]


def test_mnist(sprintnn, public_data, device):
    assert accuracy_on_images(sprintnn, public_data / "mnist", device) >= 0.98


def test_fashion_mnist(sprintnn, device):
    if not FASHION.exists():
        pytest.skip("the dataset-fashion-mnist package is not installed")
    assert accuracy_on_images(sprintnn, FASHION, device) >= 0.89


def test_red_wine(sprintnn, public_data, device):
    header, *rows = (public_data / "tables" / "winequality-red.csv").read_text().splitlines()
    Path("train.csv").write_text("\n".join([header, *(row for i, row in enumerate(rows) if i % 5 != 4)]))
    Path("test.csv").write_text("\n".join([header, *rows[4::5]]))
    sprintnn("train", "train.csv", "--target", "quality", "--device", device, "-o", "model")
    assert sprintnn.json("eval", "model", "test.csv")["rmse"] <= 0.645
