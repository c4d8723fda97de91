"""What the tests of exported models share."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

QUICK = ["--epochs", 2, "--device", "cpu", "--threads", 1]
CONVOLUTIONS = (
    "conv:4:3:2:pad=1x2x0x1,gelu,maxpool:2:1:1,conv:3:2:dilation=2,avgpool:3:1:1,relu,"
    "avgpool:2:1:1:count_padding=true,dense:8,tanh"
)


def train_on(sprintnn, x, labels, *flags):
    np.save("x.npy", x)
    np.save("labels.npy", labels)
    sprintnn("train", "x.npy", "--labels", "labels.npy", "-o", "model", *QUICK, *flags)


def check_export(sprintnn, data, features):
    """Exports `model`, and returns our description of it. `features` makes the graph's input from that."""
    sprintnn("convert", "model", "model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    sprintnn("predict", "model", data, "--scores", "-o", "ours.npy", "--device", "cpu", "--threads", 1)
    ours = np.load("ours.npy")
    session = onnxruntime.InferenceSession("model.onnx")
    description = json.loads(session.get_modelmeta().custom_metadata_map["sprintnn"])
    (theirs,) = session.run(None, {session.get_inputs()[0].name: features(description)})
    assert theirs.shape == ours.shape
    assert ours.std(axis=0).min() > 0
    assert np.abs(theirs - ours).max() < 1e-5 * max(1, np.abs(ours).max())
    sprintnn("convert", "model.onnx", "back")
    assert Path("back").read_bytes() == Path("model").read_bytes()
    return description


def activations():
    """All that the public header lists, so that a new one is exported and checked too."""
    header = Path(__file__).parents[2] / "include" / "sprintnn" / "activation.hpp"
    listed = re.findall(r'X\(\w+, "([\w-]+)", \w+, (\d)\)', header.read_text())
    assert len(listed) >= 17
    return [":".join([name, *["-0.5", "0.8"][: int(arguments)]]) for name, arguments in listed]


def write_table(path, rng, rows, towns):
    """Returns the rows, whose cells are None where they are missing."""
    table = []
    for _ in range(rows):
        day = np.datetime64("2020-01-01") + rng.integers(900)
        cells = [
            round(rng.lognormal(), 3),
            rng.choice(["red", "green", "blue"]),
            f"town {rng.integers(towns)}",
            day,
        ]
        table.append([None if rng.random() < 0.05 else cell for cell in cells])
    lines = [
        ",".join("" if cell is None else str(cell) for cell in row) + f",{rng.normal():.3f}" for row in table
    ]
    Path(path).write_text("\n".join(["size,colour,town,day,price", *lines]))
    return table
