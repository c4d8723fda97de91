"""`Trainer`, and a model's weights."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx_graphs import Graph
from random_graph import RandomGraph
from safetensors.numpy import load_file

import sprintnn
from sprintnn import MLPClassifier, MLPRegressor, Trainer

SMALL = {"hidden_layer_sizes": 16, "max_iter": 2, "random_state": 0, "threads": 1, "device": "cpu"}
# The models that the tests start from have hardly been trained.
pytestmark = pytest.mark.filterwarnings("ignore:Warning. (the model does not beat|.* looks like an id)")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def imported(tmp_path):
    def load(graph, *outputs):
        onnx.save(graph.model(*outputs), tmp_path / "model.onnx")
        return sprintnn.load(tmp_path / "model.onnx")

    return load


def test_steps_are_adams_across_sizes_gaps_and_rates(imported, rng, device):
    g = Graph(3)
    factors = np.float32([2, -5])
    model = imported(g, g.Add(g.Mul(g.dense("x", 3, 2), factors), 7.0))
    trainer = Trainer(model, 0.01, optimizer="adam", device=device, precision="fp32")
    weights = np.column_stack([model.weights["layers.0.weight"], model.weights["layers.0.bias"]])
    # The importer may fold the last scaling into the weights, or keep it as the targets' own.
    at_zero, at_one = model.predict(np.eye(2, 3, -1, np.float32))
    scales = (at_one - at_zero) / weights[:, 0]
    first = second = 0
    for step, rows in enumerate([5, 5, 40, 3, 100, 100], 1):
        X, y, shares = rng.normal(size=(rows, 3)), rng.normal(size=(rows, 2)), rng.random(rows)
        inputs = np.column_stack([X, np.ones(rows)])
        if step == 4:
            trainer.learning_rate = 0.1
            X[0, 0], inputs[0, 0] = np.nan, 0
        errors = inputs @ weights.T - (y - at_zero) / scales - model.weights["layers.0.bias"]
        with pytest.warns(UserWarning, match="missing") if step == 4 else np.errstate():
            loss = trainer.step(X, y, shares)
        assert loss == pytest.approx(np.average((errors**2).mean(axis=1), weights=shares), rel=1e-4)
        gradient = (errors.T * shares) @ inputs / shares.sum()
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        weights -= trainer.learning_rate * first / (1 - 0.9**step) / np.sqrt(second / (1 - 0.999**step))
    np.testing.assert_allclose(trainer.model().weights["layers.0.weight"], weights[:, :3], atol=1e-5)


def test_an_ensemble_learns_from_frames_with_an_embedding(rng, device, tmp_path):
    towns = rng.integers(70, size=1400)
    frame = pd.DataFrame({"town": [f"town {town}" for town in towns], "size": rng.normal(size=1400)})
    MLPClassifier(**SMALL, members=2).fit(frame, np.where(towns < 35, "north", "south")).save(tmp_path / "m")
    model = sprintnn.load(tmp_path / "m")
    assert "members.1.embeddings.0.weight" in model.weights
    before = model.predict_proba(frame)
    labels = pd.Series(np.where(towns % 2, "north", "south"))
    trainer = Trainer(model, 0.02, device=device, precision="fp32", threads=1)
    losses = [trainer.step(frame[["size", "town"]][i % 7 :: 7], labels[i % 7 :: 7]) for i in range(42)]
    assert losses[-1] < losses[0] / 10
    assert (trainer.predict(frame) == labels).all()
    np.testing.assert_allclose(trainer.predict_proba(frame), trainer.model().predict_proba(frame), atol=1e-5)
    np.testing.assert_array_equal(model.predict_proba(frame), before)


@pytest.mark.parametrize(
    ("ending", "loss"),
    [("Softmax", None), ("LogSoftmax", None), ("ArgMax", None), ("Identity", "cross-entropy")],
)
def test_an_imported_classifier_learns(imported, blobs, ending, loss):
    g = Graph(3)
    scores = g.dense(g.Relu(g.batch_norm(g.dense("x", 3, 16), 16)), 16, 3)
    model = imported(g, getattr(g, ending)(scores, **({} if loss else {"axis": 1})))
    X, classes = blobs[0], np.unique(blobs[1], return_inverse=True)[1]
    trainer = Trainer(model, 0.02, loss=loss)
    for _ in range(60):
        trainer.step(X, classes)
    assert np.mean((trainer.predict(X).argmax(axis=1) if loss else trainer.predict(X)) == classes) > 0.98
    if loss:
        with pytest.raises(sprintnn.DataError, match="give the loss cross-entropy"):
            Trainer(model).step(X, classes)


def test_imported_graphs_learn_or_are_refused_with_a_reason(imported):
    learnt, refusals = 0, set()
    for seed in range(30):
        grown = RandomGraph(seed)
        model = imported(grown.g, *grown.outputs)
        X = grown.rng.normal(size=(5, 2, 4, 3)).astype(np.float32)
        try:
            trainer = Trainer(model, 1e-4, optimizer="sgd")
        except sprintnn.OptionError as error:
            refusals.add(str(error).split(",")[0])
            continue
        y = model.predict(X) + 1
        losses = [trainer.step(X, y) for _ in range(3)]
        assert losses[-1] <= losses[0], seed
        learnt += losses[-1] < losses[0]
    assert learnt >= 15
    assert refusals <= {
        "the model has no dense or convolutional layer",
        "the model ends in a softmax over parts of its outputs",
    }


def test_a_target_that_was_constant_is_learnt_once_it_varies(rng):
    X = rng.normal(size=(100, 2))
    trainer = Trainer(MLPRegressor(**SMALL).fit(X, np.full(100, 0.1)).model_, 0.02)
    trainer.step(X, np.full(100, 0.1))
    for _ in range(200):
        trainer.step(X, 500 * X[:, 0])
    assert np.abs(trainer.predict(X) - 500 * X[:, 0]).mean() < 20


def test_targets_in_a_frame_are_matched_by_name(rng):
    X = rng.normal(size=(60, 2))
    y = pd.DataFrame({"a": X[:, 0], "b": 100 + X[:, 1]})
    model = MLPRegressor(**SMALL).fit(X, y).model_
    assert Trainer(model).step(X, y[["b", "a"]]) == Trainer(model).step(X, y.to_numpy()) < 10


def test_labels_and_counts_must_be_in_their_range(rng):
    X = rng.normal(size=(100, 2))
    labels = Trainer(MLPClassifier(**SMALL).fit(X, X > 0).model_, 0.05)
    for _ in range(60):
        labels.step(X, X < 0)
    assert np.mean(labels.predict(X) == (X < 0)) > 0.95
    counts = Trainer(MLPRegressor(**SMALL, loss="poisson").fit(X, rng.poisson(3, 100)).model_)
    for trainer, y, message in [(labels, [[0, 2]], "from 0 to 1"), (counts, [-1], "0 or more")]:
        with pytest.raises(sprintnn.DataError, match=message):
            trainer.step(X[:1], y)


def test_fine_tuning_gives_the_commands_model(blobs, command, tmp_path):
    X, labels = blobs
    MLPClassifier(**SMALL).fit(X, labels).save(tmp_path / "model")
    model, swapped = sprintnn.load(tmp_path / "model"), np.where(labels == "iris", "rose", labels)
    pd.DataFrame(X.astype(float)).add_prefix("f").assign(kind=swapped).to_csv(
        tmp_path / "new.csv", index=False
    )
    files = [tmp_path / "new.csv", "--init", tmp_path / "model", "-o", tmp_path / "tuned"]
    command("train", *files, "--epochs", 10, "--lr", 0.02, "--device", "cpu")
    options = {"max_iter": 10, "learning_rate_init": 0.02, "device": "cpu"}
    tuned = sprintnn.fine_tune(model, X, swapped, **options)
    np.testing.assert_equal(tuned.weights, sprintnn.load(tmp_path / "tuned").weights)
    for split in ({}, {"groups": np.arange(300) % 9}, {"X_val": X[:50], "y_val": swapped[:50]}):
        tuned = sprintnn.fine_tune(model, X, swapped, np.ones(300), **split, **options)
        assert np.mean(tuned.predict(X) == swapped) > 0.98
    with pytest.raises(TypeError, match="hidden_layer_sizes"):
        sprintnn.fine_tune(model, X, swapped, hidden_layer_sizes=4)


def test_bad_arguments_are_named(blobs):
    X, labels = blobs
    classifier = MLPClassifier(**SMALL).fit(X, labels)
    regression = Trainer(MLPRegressor(**SMALL).fit(X, X[:, :2]).model_)
    for call, error, message in [
        (lambda: Trainer(classifier), TypeError, "model_"),
        (lambda: Trainer(classifier.model_, -1), sprintnn.OptionError, "^learning_rate must"),
        (lambda: Trainer(classifier.model_, optimizer="newton"), sprintnn.OptionError, "^optimizer"),
        (lambda: Trainer(classifier.model_, loss="huber"), sprintnn.OptionError, "does not suit"),
        (lambda: Trainer(classifier.model_).step(X[:1], ["daisy"]), sprintnn.DataError, "'daisy'"),
        (lambda: Trainer(classifier.model_).step(X, labels[1:]), sprintnn.DataError, "300 rows"),
        (lambda: regression.step(X, X[:, :2].T), sprintnn.DataError, r"\(2, 300\)"),
        (lambda: regression.step(X, labels), sprintnn.DataError, "must be numbers"),
        (lambda: regression.step(X[:1], [[1, np.nan]]), sprintnn.DataError, "target 2 of row 1"),
        (lambda: regression.predict_proba(X), sprintnn.OptionError, "no probabilities"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_threads_that_share_a_trainer_take_turns(blobs):
    model = MLPClassifier(**SMALL).fit(*blobs).model_
    shared, alone = Trainer(model), Trainer(model)
    with ThreadPoolExecutor(4) as pool:
        losses = list(pool.map(lambda _: shared.step(*blobs), range(40)))
    assert sorted(losses) == sorted(alone.step(*blobs) for _ in range(40))


def test_weights_are_those_of_the_file_and_move_between_models(blobs, tmp_path):
    X, labels = blobs
    first, second = (MLPClassifier(**SMALL | {"random_state": i}, members=2).fit(X, labels) for i in (0, 5))
    first.save(tmp_path / "model")
    weights = first.model_.weights
    np.testing.assert_equal(weights, load_file(tmp_path / "model"))
    moved = second.model_.with_weights({name: np.asfortranarray(w, float) for name, w in weights.items()})
    np.testing.assert_array_equal(moved.predict_proba(X), first.predict_proba(X))
    assert not np.array_equal(second.predict_proba(X), first.predict_proba(X))
    with pytest.raises(sprintnn.DataError, match=r"the shape \(16, 3\), not \(3, 16\)"):
        moved.with_weights({"members.0.layers.0.weight": weights["members.0.layers.0.weight"].T})
