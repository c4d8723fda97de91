import csv
import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open


def table_of(text):
    return list(csv.reader(text.splitlines()))


def test_train_reports_on_stdout_and_shows_progress_on_stderr(sprintnn, flowers):
    done = sprintnn(
        "train", "flowers.csv", "--target", "2", "--epochs", "3", "--members", "1", "-o", "m", "--json"
    )
    result = json.loads(done.stdout)
    assert result.keys() >= {"device", "precision", "schedule", "rows", "steps", "seconds"}
    assert (result["device"], result["precision"], result["rows"]) == ("cpu", "fp32", 270)
    assert "Epoch 3/3" in done.stderr
    assert sprintnn("train", "flowers.csv", "--target", "2", "--epochs", "1", "-o", "m", "-q").stderr == ""


def test_a_terminal_gets_a_bar(sprintnn, flowers):
    ours, theirs = pty.openpty()
    command = [sprintnn.path, "train", "flowers.csv", "--target", "kind", "--epochs", "1000000", "-o", "m"]
    with subprocess.Popen(command, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b" left" not in shown:
            shown += os.read(ours, 1000)
        process.kill()
    assert b"steps/s" in shown
    assert not Path("m").exists()


def test_predict_writes_classes_then_scores(sprintnn, flowers):
    header, *rows = table_of(sprintnn("predict", "model", "flowers.csv", "--scores").stdout)
    assert header == ["kind", "iris", "rose, wild", "tulip"]
    assert [row[0] for row in rows] == list(flowers[1])
    sprintnn("predict", "model", "flowers.csv", "--scores", "-o", "scores.npy")
    assert np.array_equal(np.load("scores.npy"), np.array([row[1:] for row in rows], np.float32))
    assert sprintnn.json("predict", "model", "flowers.csv")["predictions"] == list(flowers[1])


def test_columns_match_by_name(sprintnn, flowers):
    Path("new.csv").write_text("note,height,length,width\nfirst,6,0,0\nsecond,0,6,0\n")
    assert sprintnn("predict", "model", "new.csv").stdout == "kind\ntulip\niris\n"
    assert "'kind'" in sprintnn("eval", "model", "new.csv", status=1).stderr
    Path("new.csv").write_text("height,length\n6,0\n")
    assert "'width'" in sprintnn("predict", "model", "new.csv", status=1).stderr


def test_the_model_file_is_plain_safetensors(sprintnn, flowers):
    with safe_open("model", "np") as model:
        inputs = json.loads(model.metadata()["sprintnn"])["inputs"]
        w0, b0, w1, b1 = (
            model.get_tensor(f"layers.{i}.{part}") for i in (0, 1) for part in ("weight", "bias")
        )
    hidden = np.maximum((flowers[0] - inputs["shift"]) * inputs["scale"] @ w0.T + b0, 0)
    scores = np.exp(hidden @ w1.T + b1)
    ours = sprintnn.json("predict", "model", "flowers.csv", "--scores")["scores"]
    assert np.allclose(ours, scores / scores.sum(axis=1, keepdims=True), atol=1e-5)


def test_several_targets_come_back_in_their_units(sprintnn, device):
    x = np.random.default_rng(0).uniform(-1, 1, size=(1000, 2))
    y = np.stack([5000 + 100 * x[:, 0] * x[:, 1], x[:, 0] / 1000], axis=1)
    np.savetxt("data.csv", np.hstack([y, x]), delimiter=",", header="big,small,u,v", comments="")
    sprintnn("train", "data.csv", "--target", "big,small", "--hidden", "32,32", "-o", "m", "--device", device)
    header, *rows = table_of(sprintnn("predict", "m", "data.csv", "--device", device).stdout)
    errors = np.array(rows, float) - y
    assert header == ["big", "small"]
    assert (errors.std(axis=0) < 0.1 * y.std(axis=0)).all()
    scored = sprintnn.json("eval", "m", "data.csv", "--device", device)
    assert scored["rmse"] == pytest.approx(np.sqrt((errors**2).mean()), rel=1e-3)
    assert scored["r2"] == pytest.approx(np.mean(1 - (errors**2).mean(axis=0) / y.var(axis=0)), rel=1e-4)


def test_inspect_describes_models_and_data(sprintnn, flowers):
    assert sprintnn.json("inspect", "model")["parameters"] == 3 * 20 + 20 + 20 * 3 + 3
    assert "dense 20 relu" in sprintnn("inspect", "model").stdout
    data = sprintnn.json("inspect", "flowers.csv", "--target", "kind")
    assert (data["rows"], data["task"], len(data["classes"])) == (300, "classify", 3)


def test_threads_follow_the_environment(sprintnn):
    assert ", 1 threads" in sprintnn("devices", OMP_NUM_THREADS="1").stdout


def test_fewer_threads_than_asked_for_give_the_same_model(sprintnn, flowers):
    train = ["train", "flowers.csv", "--target", "kind", "--batch", "200", "--epochs", "5", "--threads", "5"]
    train += ["--hidden", "256,256"]
    sprintnn(*train, "-o", "five")
    sprintnn(*train, "-o", "two", OMP_THREAD_LIMIT="2")
    assert Path("five").read_bytes() == Path("two").read_bytes()


def test_every_schedule_gives_the_same_model_on_the_cpu(sprintnn, flowers):
    train = ["train", "flowers.csv", "--target", "kind", "--hidden", "90,90", "--residual", "--layer-norm"]
    models = set()
    for schedule in ("sequential", "graph", "tiles", "fused"):
        assert (
            sprintnn.json(*train, "--epochs", "4", "--batch", "99", "--schedule", schedule, "-o", "m")[
                "schedule"
            ]
            == schedule
        )
        models.add(Path("m").read_bytes())
    assert len(models) == 1
    assert sprintnn.json("eval", "m", "flowers.csv")["accuracy"] > 0.95
    assert "normalized residual" in sprintnn("inspect", "m").stdout


def test_a_model_never_replaces_its_network_file(sprintnn, flowers):
    Path("network.json").write_text('{"layers": ["dense:4", "relu"]}')
    done = sprintnn("train", "flowers.csv", "--network", "network.json", "-o", "network.json", status=2)
    assert "overwrite" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "Subcommands"),
        ("train flowers.csv", 2, "--output"),
        ("train flowers.csv -o model --activation swish", 2, "leaky-relu"),
        ("train flowers.csv -o model --hidden 8,x", 2, "--hidden"),
        ("train flowers.csv -o flowers.csv", 2, "overwrite"),
        ("train flowers.csv -o model --hidden 8,9 --residual", 2, "one width"),
        ("plan", 2, "--workload"),
        ("plan model --report page --dot page", 2, "overwrite"),
        ("bench networks nothing", 2, "recipe"),
        ("train absent.csv -o model", 1, "absent.csv"),
        ("train flowers.csv -o absent/model", 1, "create its folder"),
        ("train flowers.csv -o model --target colour", 1, "'length', 'kind'"),
        ("train flowers.csv -o model --hidden 0", 2, "none"),
        ("train flowers.csv -o model --members 0", 2, "--members"),
        ("train flowers.csv -o model --report ./model", 2, "overwrite"),
        ("train flowers.csv -o model --class-weight balanced", 2, "--task classify"),
        ("search flowers.csv -o model --trials 0", 2, "--trials"),
        ("search flowers.csv -o model --validation 0", 1, "held out"),
        ("train flowers.csv -o model --target kind --lr 1e6", 1, "Lower the learning rate from 1e+06"),
        ("train flowers.csv -o model --target kind --hidden 8 --lr 1e6", 1, "Diverged at epoch"),
        ("train flowers.csv -o model --target kind --device cuda:99", 1, "cuda:99"),
        ("predict flowers.csv model", 1, "not a model"),
    ],
)
def test_a_mistake_is_explained_and_loses_nothing(sprintnn, flowers, arguments, status, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = sprintnn(*arguments.split(), status=status)
    assert message in done.stderr
    assert done.stdout == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
