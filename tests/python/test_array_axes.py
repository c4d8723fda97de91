"""An array's axes follow the rule that the command has for a .npy file."""

import numpy as np
import pytest

import sprintnn

SIGNALS = np.random.default_rng(0).normal(size=(60, 3, 16)).astype(np.float32)
KINDS = np.arange(60) % 2


def classifier():
    return sprintnn.MLPClassifier(
        network="input:3x1x16,conv:4:1x3,relu,globalpool", max_iter=2, random_state=0
    )


def test_channels_last_are_transposed_with_a_warning(tmp_path):
    last = SIGNALS.transpose(0, 2, 1)
    expected = classifier().fit(SIGNALS, KINDS).predict_proba(SIGNALS)
    with pytest.warns(UserWarning, match="Transposed"):
        fitted = classifier().fit(last, KINDS)
    np.testing.assert_array_equal(fitted.predict_proba(SIGNALS), expected)
    np.save(tmp_path / "last.npy", last)
    for data in (last, tmp_path / "last.npy"):
        with pytest.warns(UserWarning, match="Transposed"):
            np.testing.assert_array_equal(fitted.model_.predict_proba(data), expected)


def test_partial_fit_and_gradients_transpose_too():
    last = SIGNALS.transpose(0, 2, 1)
    expected = classifier().partial_fit(SIGNALS, KINDS, classes=[0, 1]).partial_fit(SIGNALS, KINDS)
    with pytest.warns(UserWarning, match="Transposed"):
        gradients = (
            classifier()
            .partial_fit(last, KINDS, classes=[0, 1])
            .partial_fit(last, KINDS)
            .model_.gradients(last)
        )
    np.testing.assert_array_equal(gradients, expected.model_.gradients(SIGNALS))


def test_other_axes_are_refused():
    with pytest.raises(sprintnn.DataError, match="takes 3x1x16"):
        classifier().fit(SIGNALS.reshape(60, 6, 8), KINDS)


def test_saving_under_the_name_of_another_format_warns(tmp_path):
    model = classifier().fit(SIGNALS, KINDS).model_
    with pytest.warns(UserWarning, match="safetensors"):
        model.save(tmp_path / "model.pt")
