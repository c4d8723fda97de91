"""Blocks and activations, from the command line to a model file whose tensors NumPy can follow."""

import json

import numpy as np
import pytest
from safetensors import safe_open

ACTIVATIONS = {
    "elu": lambda z: np.where(z > 0, z, np.expm1(z)),
    "selu": lambda z: 1.05070098 * np.where(z > 0, z, 1.67326324 * np.expm1(z)),
    "mish": lambda z: z * np.tanh(np.logaddexp(0, z)),
    "hardswish": lambda z: z * np.clip(z + 3, 0, 6) / 6,
    "gelu-tanh": lambda z: z * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3))) / 2,
    "exp": np.exp,
    "clamp:-0.25:0.5": lambda z: np.clip(z, -0.25, 0.5),
}
TRAIN = ("train", "flowers.csv", "--target", "kind", "-o", "model")


def check_scores(sprintnn, flowers, logits_of):
    with safe_open("model", "np") as model:
        inputs = json.loads(model.metadata()["sprintnn"])["inputs"]

        def dense(i, x):
            return x @ model.get_tensor(f"layers.{i}.weight").T + model.get_tensor(f"layers.{i}.bias")

        scores = np.exp(logits_of(dense, (flowers[0] - inputs["shift"]) * inputs["scale"]))
    ours = sprintnn.json("predict", "model", "flowers.csv", "--scores")["scores"]
    assert np.allclose(ours, scores / scores.sum(axis=1, keepdims=True), atol=1e-5)
    assert sprintnn.json("eval", "model", "flowers.csv")["accuracy"] > 0.95


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_is_its_formula(sprintnn, flowers, name):
    sprintnn(*TRAIN, "--hidden", 12, "--activation", name)
    assert sprintnn.json("inspect", "model")["layers"] == [f"dense 12 {name}", "dense 3"]
    check_scores(sprintnn, flowers, lambda dense, x: dense(1, ACTIVATIONS[name](dense(0, x))))


def test_blocks_add_and_join(sprintnn, flowers, device):
    def logits_of(dense, x):
        h = np.tanh(dense(0, x))
        h = ACTIVATIONS["elu"](h + dense(2, ACTIVATIONS["mish"](dense(1, h))))
        return dense(3, np.hstack([x, h]))

    network = "skip(dense:20,tanh,residual(dense:7,mish,dropout:0.1,dense:20),elu)"
    sprintnn(*TRAIN, "--network", network, "--device", device)
    check_scores(sprintnn, flowers, logits_of)


def test_a_checkpoint_belongs_to_its_blocks(sprintnn, flowers):
    def train(network, *more, status=0):
        return sprintnn(
            *TRAIN, "--network", network, "--epochs", 2, "--checkpoint", "run", *more, status=status
        )

    train("skip(dense:3,clamp:0:6)")
    train("skip(dense:3,clamp:0:6)", "--resume")
    assert "settings" in train("skip(dense:3,clamp:0:5)", "--resume", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--activation", "clamp"), "clamp takes 2 numbers, as in clamp:0:6"),
        (("--network", "residual(dense:8,relu)"), "its 3 inputs to its 8 outputs; end it with dense:3"),
    ],
)
def test_a_mistake_is_explained(sprintnn, flowers, arguments, message):
    assert message in sprintnn(*TRAIN, *arguments, status=2).stderr
