"""From tables as people save them to models and reports."""

import csv
import datetime
import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

QUICK = ("--epochs", "2", "--members", "1")


def shop(separator=",", decimal=".", date="%Y-%m-%d", case=str):
    rng = np.random.default_rng(0)
    lines = [["id", "town", "opened", "area", "open", "sales"]]
    for row in range(400):
        day = datetime.date(2020, 1, 1) + datetime.timedelta(int(rng.integers(900)))
        town, area = int(rng.integers(3)), rng.uniform(10, 90)
        sales = 10 * town + area / 4 + 20 * (day.weekday() == 5)
        cells = [
            row,
            ["Köln", "Malmö", "Nîmes"][town],
            day.strftime(date),
            f"{area:.2f}" if row % 50 else "NA",
        ]
        lines.append([*cells, case(str(row % 3 == 0)), f"{sales:.1f}"])
    return "".join(
        separator.join(str(cell).replace(".", decimal if str(cell).count(".") == 1 else ".") for cell in line)
        + "\n"
        for line in lines
    )


def predictions(sprintnn, data, *flags):
    return list(csv.reader(sprintnn("predict", "model", data, *flags).stdout.splitlines()))


def without_reading(model):
    """All of a model but its record of how the training file was written."""
    with safe_open(model, "np") as file:
        description = json.loads(file.metadata()["sprintnn"])
        del description["reading"]
        return json.dumps(description), *(file.get_tensor(name).tobytes() for name in sorted(file.keys()))


def test_every_saved_form_gives_the_same_model(sprintnn):
    forms = [
        shop().encode(),
        gzip.compress(shop().encode()),
        shop("\t").encode("utf-16"),
        shop("\t").encode("utf-16-be"),
        shop(";", ",", "%d.%m.%Y").encode("cp1252"),
        shop(",", ".", "%m/%d/%y", str.upper).encode(),
        ("Shops;;;;;\n\n" + shop(";", ",", "%d %b %Y") + ";;;;;\n").replace("\n", "\r\n").encode("utf-8-sig"),
    ]
    models = set()
    for form in forms:
        Path("shops.csv").write_bytes(form)
        sprintnn("train", "shops.csv", *QUICK, "-o", "model")
        models.add(without_reading("model"))
    subprocess.run([sprintnn.path, "train", "-", *QUICK, "-q", "-o", "piped"], input=forms[1], check=True)
    assert models == {without_reading("piped")}


def test_the_default_says_what_it_read_and_learns_categories_and_weekdays(sprintnn):
    Path("shops.csv").write_text(shop())
    done = sprintnn("train", "shops.csv", "-o", "model", "--json")
    assert "1 number, 1 category, 1 boolean, 1 date; 8 values missing" in done.stderr
    assert "Left out column 1 ('id')" in done.stderr
    result = json.loads(done.stdout)
    assert (result["members"], result["validation"]["rows"]) == (5 * len(result["blend"]), 400)
    assert result["validation"]["r2"] > 0.97
    header, *rows = predictions(sprintnn, "shops.csv", "--scores")
    assert header == ["sales", "sales_spread"]
    assert 0 < np.median(np.array(rows, float)[:, 1]) < 2
    sprintnn(
        "train", "shops.csv", *result["settings"].split(), "--members", "5", "--threads", "1", "-o", "again"
    )
    # The settings are those of the blend's first five members.
    blend, again = load_file("model"), load_file("again")
    assert {name.split(".")[1] for name in again} == set("01234")
    assert all(np.array_equal(values, blend[name]) for name, values in again.items())


def test_new_rows_may_differ_in_order_case_and_categories(sprintnn):
    Path("shops.csv").write_text(shop())
    sprintnn("train", "shops.csv", *QUICK, "-o", "model")
    towns = ["Köln", "KO\u0308LN", "Oslo", "Riga", "Nîmes"]
    Path("new.csv").write_text(
        "OPEN;Area;note;opened;town\n" + "".join(f"1;20,5;x;3 May 2021;{t}\n" for t in towns)
    )
    done = sprintnn("predict", "model", "new.csv")
    known, respelt, unknown, other_unknown, other = done.stdout.split()[1:]
    assert (respelt, other_unknown) == (known, unknown)
    assert len({known, unknown, other}) == 3
    assert "never seen 'Oslo', 'Riga'" in done.stderr
    Path("bare.csv").write_text("7,Köln,2021-05-03,20.5,true\n")
    assert predictions(sprintnn, "bare.csv")[1] == [known]


def test_a_gap_in_a_column_that_had_none_counts_as_its_mean(sprintnn, flowers):
    Path("new.csv").write_text(f"length,width,height\n,1,2\n{flowers[0][:, 0].mean()},1,2\n")
    gap, mean = sprintnn.json("predict", "model", "new.csv", "--scores")["scores"]
    assert gap == pytest.approx(mean, abs=1e-5)


def test_a_model_predicts_the_same_bits_in_a_process_without_a_gpu(sprintnn, device):
    Path("shops.csv").write_text(shop())
    sprintnn("train", "shops.csv", *QUICK, "--device", device, "-o", "model")
    predict = ["predict", "model", "shops.csv", "--scores", "-o"]
    sprintnn(*predict, "here.npy", "--device", "cpu")
    sprintnn(*predict, "elsewhere.npy", CUDA_VISIBLE_DEVICES="")
    assert np.load("here.npy").std() > 0
    assert np.array_equal(np.load("here.npy"), np.load("elsewhere.npy"))


def test_eval_reports_labels_that_it_has_never_seen(sprintnn, flowers):
    Path("new.csv").write_text("length,width,height,kind\n6,0,0,Iris.\n0,0,6,daisy\n")
    done = sprintnn("eval", "model", "new.csv", "--json")
    assert "'Iris.' as 'iris'" in done.stderr
    assert "never seen the label 'daisy'" in done.stderr
    assert json.loads(done.stdout).items() >= {"accuracy": 0.5, "unseen_labels": ["daisy"]}.items()
    Path("new.csv").write_text("length,width,height,kind\n0,0,6,daisy\n")
    assert "'daisy'" in sprintnn("eval", "model", "new.csv", status=1).stderr


def test_a_large_category_gets_an_embedding(sprintnn, device):
    effects = np.random.default_rng(0).normal(size=300)
    Path("data.csv").write_text("zip,y\n" + "".join(f"{i % 300},{effects[i % 300]}\n" for i in range(3000)))
    flags = ["--categorical", "zip", "--members", "1", "--epochs", "15", "--device", device]
    result = sprintnn.json("train", "data.csv", *flags, "-o", "model")
    assert result["validation"]["r2"] > 0.95
    with safe_open("model", "np") as model:
        assert json.loads(model.metadata()["sprintnn"])["networks"][0]["embeddings"][0]["categories"] == 300
    assert sprintnn.json("eval", "model", "data.csv")["r2"] > 0.95


def test_an_outlier_or_a_constant_does_not_upset_the_default(sprintnn):
    x = np.random.default_rng(0).uniform(-1, 1, 400)
    Path("data.csv").write_text(
        "x,same,y\n1e30,14.62,1e6\n" + "".join(f"{7e4 + v},14.62,{1e6 + 50 * v}\n" for v in x)
    )
    sprintnn("train", "data.csv", "--members", "1", "-o", "model")
    Path("new.csv").write_text("x,same\n70000.5,14.62\n70000.5,14.63\n")
    _, first, second = predictions(sprintnn, "new.csv")
    assert first == second
    assert float(first[0]) == pytest.approx(1e6 + 25, abs=3)


def test_libsvm_rows_may_lack_the_last_features(sprintnn):
    Path("data").write_text("+1 1:1 3:0.5 # first\n-1 2:1\n" * 20)
    sprintnn("train", "data", "--hidden", "4", "--lr", "0.05", "-o", "model")
    Path("new").write_text("0 2:1\n0 1:1\n")
    assert predictions(sprintnn, "new") == [["label"], ["-1"], ["+1"]]


@pytest.mark.parametrize(
    ("labels", "section"), [(("<script>", "=1+1"), "Confusion"), ((1.5, 2.5), "Residuals")]
)
def test_the_report_ranks_features_and_keeps_names_as_text(sprintnn, labels, section):
    rows = np.random.default_rng(0).normal(size=(200, 2))
    Path("data.csv").write_text(
        "noise,<script>,=A1\n" + "".join(f"{a},{b},{labels[int(b > 0)]}\n" for a, b in rows)
    )
    sprintnn("train", "data.csv", "--hidden", "8", "--members", "2", "--report", "page.html", "-o", "model")
    page = Path("page.html").read_text()
    assert section in page
    assert "<script" not in page
    assert "http" not in page
    ranking = page[page.index("Feature importance") :]
    assert ranking.index("script") < ranking.index("noise")
    assert not any(
        cell.startswith("=") for row in predictions(sprintnn, "data.csv", "--scores") for cell in row
    )


def test_search_prints_a_leaderboard_and_saves_the_best(sprintnn, flowers, device):
    search = ["search", "flowers.csv", "--target", "kind", "--trials", "4", "--epochs", "3", "-o", "model"]
    search += ["--device", device]
    assert sprintnn(*search).stdout.count("--hidden") == 4
    result = sprintnn.json(*search, "--class-weight", "balanced")
    assert result["members"] == 5 * sum(trial["in_model"] for trial in result["leaderboard"])
    assert sprintnn.json("eval", "model", "flowers.csv")["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("name", "flags", "rows", "task"),
    [
        ("adult.test", [], 16281, "classify"),
        ("heart_scale", [], 270, "classify"),
        ("housing.csv", ["--target", "median_house_value"], 20640, "regress"),
        ("penguins.csv", ["--target", "sex"], 333, "classify"),
        ("winequality-red.csv", [], 1599, "regress"),
    ],
)
def test_public_tables_train_as_they_are(sprintnn, public_data, name, flags, rows, task):
    data = public_data / "tables" / name
    assert sprintnn.json("train", data, *flags, *QUICK, "-o", "model")["task"] == task
    scored = sprintnn.json("eval", "model", data)
    assert scored["rows"] == rows
    assert scored["accuracy"] > 0.7 if task == "classify" else scored["r2"] > 0.2


def test_a_model_of_adult_scores_its_test_file(sprintnn, public_data):
    sprintnn("train", public_data / "tables" / "adult.data", *QUICK, "-o", "model")
    assert sprintnn.json("eval", "model", public_data / "tables" / "adult.test")["accuracy"] > 0.85
