"""Estimators that releases pickled, which every later one must open."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FORMAT_1 = Path(__file__).parents[1] / "released" / "format-1"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_an_estimator_predicts_and_goes_on_learning_as_it_did(name):
    folder = FORMAT_1.with_name(name)
    estimator = pickle.loads((folder / "estimator.pickle").read_bytes())
    rows = pd.read_csv(FORMAT_1 / "rows.csv", parse_dates=["sold"])
    X, expected = rows.drop(columns="price"), pd.read_csv(folder / "estimator.csv")
    np.testing.assert_allclose(estimator.predict(X[:20]), expected["price"], rtol=1e-4, equal_nan=False)
    estimator.partial_fit(X, rows["price"])
    np.testing.assert_allclose(
        estimator.predict(X[:20]), expected["after_partial_fit"], rtol=1e-4, equal_nan=False
    )
