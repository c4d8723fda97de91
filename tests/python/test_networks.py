import pickle

import numpy as np
import pytest

from sprintnn import MLPClassifier

QUICK = {"learning_rate_init": 0.03, "max_iter": 20, "random_state": 0, "threads": 1}


def test_an_activation_keeps_its_bounds(blobs):
    fitted = MLPClassifier((16,), activation="clamp:0:6", **QUICK).fit(*blobs)
    assert fitted.model_.describe()["layers"] == ["dense 16 clamp:0:6", "dense 3"]
    with pytest.raises(ValueError, match="activation: clamp:6:0 has an empty range"):
        MLPClassifier((16,), activation="clamp:6:0").fit(*blobs)


def test_blocks_learn_and_go_on_learning_after_a_pickle(blobs, device):
    X, y = blobs
    network = "skip(dense:16,gelu_tanh,residual(dense:8,selu,dense:16))"
    fitted = MLPClassifier(network=network, device=device, **QUICK).fit(X, y)
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(X), fitted.predict_proba(X))
    assert copy.partial_fit(X, y).score(X, y) > 0.95
