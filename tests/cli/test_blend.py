"""A table's default blend, and the encodings that it draws on."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CPU = ["--device", "cpu"]


def write_ripples(path, rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, rows)
    columns = {"x": x, "kind": rng.choice(["a", "b"], rows), "y": np.sin(20 * x)}
    pd.DataFrame(columns).to_csv(path, index=False)


def test_summary_says_what_was_kept_and_what_it_costs(sprintnn, device):
    write_ripples("rows.csv", 300, 0)
    flags = ["--device", device, "--epochs", 3, "-o", "model"]
    result = sprintnn.json("train", "rows.csv", *flags)
    assert result["effort"] == {"cpu": "quick", "cuda": "thorough"}[device]
    assert sum(part["networks"] for part in result["blend"]) == result["members"]
    assert result["bytes"] == Path("model").stat().st_size
    assert 0 < result["row_seconds"] < np.inf
    text = sprintnn("train", "rows.csv", *flags).stdout
    assert re.search(rf"Tried \d+ settings .* and kept {result['members']} networks of setting", text)
    assert re.search(r"The model takes [\d.]+ \w+, and predicts one row in \d+ µs", text)


@pytest.mark.parametrize(
    "layers", [["--hidden", 16, "--periodic", 8, "--sigma", 2], ["--network", "periodic:8:2,dense:16,relu"]]
)
def test_waves_learn_ripples_that_a_small_network_cannot(sprintnn, device, layers):
    write_ripples("rows.csv", 1000, 0)
    write_ripples("new.csv", 200, 1)

    def error(*flags):
        sprintnn("train", "rows.csv", "-o", "model", "--device", device, *flags)
        return sprintnn.json("eval", "model", "new.csv")["rmse"]

    assert error(*layers) < 0.1
    assert error("--hidden", 16) > 0.4


def test_quantile_scaling_learns_a_number_of_many_decades(sprintnn):
    logarithms = np.random.default_rng(0).normal(size=1000)
    pd.DataFrame({"x": np.exp(6 * logarithms), "y": logarithms}).to_csv("rows.csv", index=False)

    def error(scaling):
        flags = ["--hidden", "none", "--scaling", scaling, "--lr", 0.03, *CPU]
        return sprintnn.json("train", "rows.csv", "-o", "model", *flags)["validation"]["rmse"]

    assert error("quantile") < 0.1
    assert error("robust") > 0.4


def write_shops(path, rows, seed, effect):
    rng = np.random.default_rng(seed)
    shops = rng.integers(500, size=rows)
    x = rng.normal(size=rows)
    y = x + effect * np.random.default_rng(9).normal(size=500)[shops] + rng.normal(size=rows)
    pd.DataFrame({"x": x, "shop": [f"shop {i}" for i in shops], "y": y}).to_csv(path, index=False)


@pytest.mark.parametrize(("effect", "most"), [(2, 0.6), (0.3, 1.005), (0, 1.005)])
def test_rare_categories_help_or_at_least_do_no_harm(sprintnn, device, effect, most):
    write_shops("rows.csv", 2900, 0, effect)
    write_shops("new.csv", 3000, 1, effect)

    def errors(*flags):
        flags = ["--epochs", 10, "--effort", "quick", "--device", device, *flags]
        held_out = sprintnn.json("train", "rows.csv", "-o", "model", *flags)["validation"]["rmse"]
        return held_out, sprintnn.json("eval", "model", "new.csv")["rmse"]

    without = errors("--drop", "shop")[1]
    held_out, fresh = errors()
    assert fresh < most * without
    # A target that leaked into the statistics would flatter the held-out rows.
    assert held_out > 0.97 * fresh


def test_a_checkpoint_goes_on_with_the_effort_that_it_began_with(sprintnn):
    write_ripples("rows.csv", 60, 0)
    flags = ["--epochs", 1, "--checkpoint", "state", *CPU]
    sprintnn("train", "rows.csv", "-o", "first", "--effort", "thorough", *flags)
    assert sprintnn.json("train", "rows.csv", "-o", "again", "--resume", *flags)["effort"] == "thorough"
    assert Path("again").read_bytes() == Path("first").read_bytes()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--effort", "quick", "--hidden", 8], "--effort is for a table's default model"),
        (["--hidden", 8, "--sigma", 1], "--sigma is for the waves of --periodic"),
        (["--periodic", -1], "--periodic must be from 0"),
        (["--periodic", 2, "--sigma", 0], "--sigma must be above 0"),
        (["--input-dropout", 1], "--input-dropout must be"),
        (["--network", "dense:4", "--periodic", 2], "begin it with periodic:8"),
        (["--network", "dense:4,periodic:2"], "it must come first"),
        (["--network", "skip(periodic:2)"], "outside any block"),
        (["--network", "periodic"], "as in periodic:8"),
    ],
)
def test_refusals(sprintnn, flags, words):
    write_ripples("rows.csv", 60, 0)
    assert words in sprintnn("train", "rows.csv", "-o", "model", *flags, status=2).stderr
