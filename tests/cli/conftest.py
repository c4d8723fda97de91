import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gpu_required import skip_or_fail

COMMAND = os.path.abspath(
    os.environ.get("SPRINTNN_COMMAND", Path(__file__).parents[2] / "build" / "sprintnn")
)


class Sprintnn:
    path = COMMAND

    def __call__(self, *arguments, status=0, **environment):
        done = subprocess.run(
            [COMMAND, *map(str, arguments)], capture_output=True, text=True, env={**os.environ, **environment}
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)


@pytest.fixture
def sprintnn(tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Sprintnn()


@pytest.fixture(params=["cpu", "cuda"])
def device(request, sprintnn):
    usable = [d["name"] for d in sprintnn.json("devices")["devices"] if d["usable"]]
    if request.param == "cuda" and "cuda:0" not in usable:
        skip_or_fail("no GPU")
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def public_data():
    if not os.environ.get("SPRINTNN_TEST_DATA"):
        pytest.skip("SPRINTNN_TEST_DATA is not set")
    return Path(os.environ["SPRINTNN_TEST_DATA"])


@pytest.fixture
def flowers(sprintnn):
    """Writes flowers.csv, trains `model` on it, and returns the features and the kinds."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=300)
    features = (rng.normal(size=(300, 3)) + 6 * np.eye(3)[kinds]).astype(np.float32)
    names = np.array(["iris", "rose, wild", "tulip"])[kinds]
    rows = [f'{a},"{name}",{b},{c}' for (a, b, c), name in zip(features, names, strict=True)]
    Path("flowers.csv").write_text("\n".join(["length,kind,width,height", *rows]))
    sprintnn("train", "flowers.csv", "--target", "kind", "--hidden", "20", "-o", "model")
    return features, names
