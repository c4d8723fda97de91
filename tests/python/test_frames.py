"""A frame is read as its file would be, whichever library holds it."""

import datetime
import decimal
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import sprintnn
from sprintnn import MLPClassifier, MLPRegressor

SMALL = {"hidden_layer_sizes": (16,), "learning_rate_init": 0.02, "random_state": 0, "threads": 1}
STEPS = np.arange(300) % 60


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])
def frame(request):
    return request.param


def categories(frame, words):
    column = pd.DataFrame({"code": pd.Categorical(words)})
    return {pd.DataFrame: column, pl.DataFrame: pl.from_pandas(column), pa.table: pa.table(column)}[frame]


def test_columns_match_by_name(frame, tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 100))
    fitted = MLPRegressor(**SMALL, max_iter=5).fit(frame({"a": a, "b": b}), a)
    fitted.save(tmp_path / "model")
    model = sprintnn.load(tmp_path / "model")
    assert model.feature_names == list(fitted.feature_names_in_) == ["a", "b"]
    np.testing.assert_array_equal(
        model.predict(frame({"b": b, "c": [[1, 2]] * 100, "a": a})), fitted.predict(frame({"a": a, "b": b}))
    )
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame({"b": b, "a": a}))


def test_integer_names_match_by_name_or_else_by_position():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))
    numbered = MLPRegressor(**SMALL, max_iter=5).fit(X, X[0])
    expected = numbered.predict(X)
    np.testing.assert_array_equal(numbered.predict(X[[2, 0, 1]]), expected)
    np.testing.assert_array_equal(numbered.model_.predict(X.set_axis(list("abc"), axis=1)), expected)
    named = MLPRegressor(**SMALL, max_iter=5).fit(X.set_axis(list("abc"), axis=1), X[0])
    np.testing.assert_array_equal(named.model_.predict(X), expected)
    with pytest.warns(UserWarning, match="in their order"):
        MLPRegressor(**SMALL, max_iter=1).fit(X.to_numpy(), X[0]).predict(X[[2, 0, 1]])


def test_a_column_serves_one_feature(frame):
    model = MLPRegressor(**SMALL, max_iter=1).fit(frame({"t": STEPS, "T": -STEPS}), STEPS).model_
    with pytest.raises(sprintnn.DataError, match="the column 'T'"):
        model.predict(frame({"t": STEPS}))


def test_a_repeated_name_gets_a_number():
    X = pd.DataFrame(np.column_stack([STEPS, -STEPS]), columns=["a", "a"])
    with pytest.warns(UserWarning, match="repeats an earlier name"):
        assert MLPRegressor(**SMALL, max_iter=1).fit(X, STEPS).model_.feature_names == ["a", "a.1"]


@pytest.mark.parametrize("words", [["Aaa", "AAA"], ["EU", "NA", "AS"], ["3.1", "3.10"]])
def test_a_declared_category_is_exact(frame, words):
    X, y = categories(frame, words * 30), np.tile(np.arange(len(words)), 30)
    fitted = MLPClassifier(**SMALL).fit(X, y)
    assert fitted.predict(frame({"code": words})).tolist() == list(range(len(words)))


def test_text_codes_stay_apart(frame):
    words = ["0117", "117", "V30"]
    with pytest.warns(UserWarning, match="row 3 has 'V30'"):
        fitted = MLPClassifier(**SMALL).fit(frame({"code": words * 30}), [0, 1, 2] * 30)
    assert fitted.predict(frame({"code": words})).tolist() == [0, 1, 2]


@pytest.mark.parametrize("first", [2**24, 2**62])
def test_large_ids_of_categories_match_as_integers(frame, first):
    ids = first + np.arange(120) % 4
    model = MLPClassifier(**SMALL).fit(categories(pd.DataFrame, ids), ids % 4).model_
    for X in (frame({"code": ids[:4]}), ids[:4, None]):
        assert model.predict(X).tolist() == [0, 1, 2, 3]


def test_dates_and_decimals_in_text_are_parsed_and_remembered(frame):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(i) for i in range(300)]
    text = {"day": [f"{day:%d/%m/%Y}" for day in days], "size": [f"{step},5 kg" for step in STEPS]}
    typed = {"day": days, "size": [decimal.Decimal(f"{step}.5") for step in STEPS]}
    y = STEPS + np.arange(300) / 5
    with pytest.warns(UserWarning, match="without their 'kg'"):
        fitted = MLPRegressor(**SMALL).fit(frame(text), y)
    assert fitted.score(frame(typed), y) > 0.95
    np.testing.assert_array_equal(
        MLPRegressor(**SMALL).fit(frame(typed), y).predict(frame(typed)), fitted.predict(frame(text))
    )
    doubtful = frame({"day": ["03/04/2024"], "size": ["1,500 kg"]})
    assert fitted.predict(doubtful) == fitted.predict(frame({"day": ["2024-04-03"], "size": [1.5]}))
    with pytest.raises(sprintnn.DataError, match="'g'.*'kg'"):
        fitted.predict(frame({"day": ["03/04/2024"], "size": ["50 g"]}))
    with pytest.raises(sprintnn.DataError, match="row 1.*the day or the month; convert the column"):
        MLPRegressor(**SMALL).fit(doubtful, [1])


def test_commas_in_text_mark_thousands_as_in_the_usual_file_and_that_is_said(frame):
    with pytest.warns(UserWarning, match="'1,000' and the like with a decimal point, which is a guess"):
        fitted = MLPRegressor(**SMALL).fit(
            frame({"rent": [f"{1000 + 50 * step:,}" for step in STEPS]}), STEPS
        )
    assert fitted.score(frame({"rent": 1000 + 50 * STEPS}), STEPS) > 0.99


def test_a_date_of_any_year_is_read(frame):
    days = np.array(["2024-01-01", "9999-12-31", "NaT", "1500-01-01"] * 20, "M8[us]")
    X, y = frame({"until": days}), [0, 1, 2, 3] * 20
    assert MLPClassifier(**SMALL).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kind", ["M", "m"])
def test_times_mean_the_same_in_any_unit(kind):
    X = (19000 + STEPS[:, None]).astype(f"{kind}8[D]")
    fitted = MLPRegressor(**SMALL).fit(X, STEPS)
    assert fitted.score(X, STEPS) > 0.99
    for unit in ("s", "ns"):
        np.testing.assert_array_equal(fitted.predict(X.astype(f"{kind}8[{unit}]")), fitted.predict(X))
        np.testing.assert_array_equal(fitted.model_.predict(X.astype(f"{kind}8[{unit}]")), fitted.predict(X))


def test_a_change_of_zone_gets_a_warning(frame):
    times = [datetime.datetime(2024, 1, 1, hour % 24) for hour in STEPS]
    fitted = MLPRegressor(**SMALL, max_iter=1).fit(frame({"at": times}), STEPS)
    with pytest.warns(UserWarning, match=r"\('at'\) has times with a zone"):
        fitted.predict(frame({"at": [times[0].replace(tzinfo=datetime.timezone.utc)]}))


@pytest.mark.parametrize(
    "values", [20240103 + STEPS // 30, 1_700_000_000 + STEPS, 1.7e9 + STEPS / 100, 10**15 + 12345 + STEPS]
)
def test_close_values_far_from_zero_keep_their_signal(frame, values):
    y = 1e9 + 10 * (values - values[0]) / np.ptp(values)
    for X in (values[:, None], frame({"x": values})):
        fitted = pickle.loads(pickle.dumps(MLPRegressor(**SMALL).fit(X, y)))
        assert fitted.score(X, y) > 0.99
        for few in (values[:40, None], values[:40, None].astype(float)):
            np.testing.assert_allclose(fitted.model_.predict(few), y[:40], rtol=0, atol=1)
    assert fitted.gradients(X).mean() > 0


def test_missing_words_and_new_gaps_are_handled_as_in_the_command(frame, python, tmp_path):
    pd.DataFrame({"a": np.where(STEPS < 9, 9999, STEPS), "b": STEPS, "y": STEPS + 0.5}).to_csv(
        tmp_path / "data.csv", index=False
    )
    python(
        "-m",
        "sprintnn",
        "train",
        tmp_path / "data.csv",
        "--missing",
        9999,
        "--hidden",
        4,
        "-o",
        tmp_path / "model",
    )
    model = sprintnn.load(tmp_path / "model")
    (blank,) = model.predict([[np.nan, 1]])
    for X in (frame({"a": [9999], "b": [1]}), np.float32([[9999, 1]]), np.float32([[9999, 1]] * 100)):
        assert model.predict(X)[0] == pytest.approx(blank, rel=1e-5)
        assert model.predict(X, missing=[])[0] != pytest.approx(blank, rel=1e-2)
    for X in (frame({"a": [1.0, 2.0], "b": [None, 1.0]}), np.array([[1, np.nan], [2, 1]])):
        with pytest.warns(UserWarning, match="missing in 1 of 2 rows"):
            model.predict(X)
        with pytest.raises(sprintnn.DataError, match="row 1, column 2"):
            model.predict(X, gaps="error")
    with pytest.raises(TypeError, match="gap"):
        model.predict(X, gap="error")


@pytest.mark.parametrize("save", [parquet.write_table, feather.write_feather])
def test_parquet_and_feather_paths_work_as_csv_paths_do(save, tmp_path, monkeypatch):
    table = pa.table({"a": STEPS, "town": ["Oslo", "Rome", None] * 100})
    model = MLPRegressor(**SMALL, max_iter=2).fit(table, STEPS).model_
    save(table.select([1, 0]), tmp_path / "rows")
    np.testing.assert_array_equal(model.predict(tmp_path / "rows"), model.predict(table))
    np.testing.assert_array_equal(model.gradients(str(tmp_path / "rows")), model.gradients(table))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(sprintnn.DataError, match=r"sprintnn\[parquet\]"):
        model.predict(tmp_path / "rows")


def test_an_array_of_objects_is_read_as_its_frame_is():
    X = pd.DataFrame({"a": STEPS / 2, "town": ["Oslo", "Rome", None] * 100, "new": STEPS > 9})
    expected = MLPRegressor(**SMALL, max_iter=2).fit(X, STEPS).predict(X)
    np.testing.assert_array_equal(
        MLPRegressor(**SMALL, max_iter=2).fit(X.to_numpy(), STEPS).predict(X.to_numpy()), expected
    )
