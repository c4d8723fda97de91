"""Random graphs give what ONNX Runtime gives, however the importer folds and shares their nodes."""

import os

import numpy as np
import onnxruntime
import pytest
from onnx_graphs import scores
from random_graph import RandomGraph

GRAPHS = int(os.environ.get("SPRINTNN_RANDOM_GRAPHS", "40"))


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_random_graph(sprintnn, seed):
    grown = RandomGraph(seed)
    grown.g.save(*grown.outputs)
    x = grown.rng.normal(size=(3, 2, 4, 3)).astype(np.float32)
    options = onnxruntime.SessionOptions()
    # Each node then runs as the standard defines it.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    outputs = onnxruntime.InferenceSession("model.onnx", options).run(None, {"x": x})
    expected = np.hstack([output.reshape(3, -1) for output in outputs])
    found = scores(sprintnn, "model.onnx", x)
    np.testing.assert_allclose(
        found, expected, rtol=1e-4, atol=1e-5 * max(1, np.abs(expected).max()), equal_nan=False
    )
