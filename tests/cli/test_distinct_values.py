"""Distinct values stay distinct, and odd rows do not mislead training."""

import gzip
from pathlib import Path

import numpy as np
import pytest

SMALL = ("--hidden", 16, "--lr", 0.02, "--threads", 1)


def write(name, header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    Path(name).write_text("".join(f"{line}\n" for line in [header, *rows]))


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        (["0117", "117", "V30"], []),
        (["3.1", "3.10"], ["--categorical", "code"]),
        (["Aaa", "AAA"], ["--categorical", "code"]),
        (["EU", "NA", "AS", "?"], ["--categorical", "code"]),
    ],
)
def test_codes_stay_apart_as_features_and_as_classes(sprintnn, words, flags):
    write("data.csv", "code,y", words * 20, [0.5 + i for i in range(len(words))] * 20)
    sprintnn("train", "data.csv", *flags, *SMALL, "-o", "model")
    assert sprintnn.json("eval", "model", "data.csv")["rmse"] < 0.05
    sprintnn("train", "data.csv", *flags, "--target", "code", *SMALL, "-o", "model")
    scored = sprintnn.json("eval", "model", "data.csv")
    assert (scored["rows"], scored["accuracy"], len(scored["classes"])) == (20 * len(words), 1, len(words))


def test_a_merge_and_a_lost_zero_name_the_flag_that_prevents_them(sprintnn):
    write("data.csv", "rating,zip,y", ["Aaa", "AAA", "Aaa"], ["0117", "117", "118"], [1, 2, 3])
    notes = sprintnn.json("inspect", "data.csv")["notes"]
    assert len(notes) == 2
    assert all("--categorical" in note for note in notes)


def test_only_blanks_and_listed_words_are_missing_in_a_declared_column(sprintnn):
    write("data.csv", "element,y", ["Na", "K", "", "none", "K"], range(5))
    column = sprintnn.json("inspect", "data.csv", "--categorical", "element", "--missing", "none")["columns"][
        0
    ]
    assert (column["missing"], column["values"]) == (2, "2: 'K', 'Na'")


STEPS = np.arange(600) % 60


@pytest.mark.parametrize(
    "values",
    [
        20240103 + STEPS // 30,
        1_700_000_000 + STEPS,
        np.where(np.arange(600) == 0, 0, 1_700_000_000 + STEPS),
        1 + STEPS * 1e-9,
        np.datetime64("2024-05-01T10:00:00") + STEPS,
        np.datetime64("2024-05-01T10:00:00.000") + STEPS,
    ],
    ids=["day numbers", "seconds", "seconds and a zero", "near one", "times", "milliseconds"],
)
def test_close_values_far_from_zero_keep_their_signal(sprintnn, values):
    target = STEPS // 30 + 0.5
    write("data.csv", "x,y", values, target)
    if values.dtype.kind != "M":
        np.save("data.npy", np.column_stack([values, target]))
    for data in Path().glob("data.*"):
        sprintnn("train", data, *SMALL, "--bins", 4, "-o", "model")
        assert sprintnn.json("eval", "model", data)["r2"] > 0.9


def test_a_common_large_code_does_not_take_the_digits_of_the_real_values(sprintnn):
    write("data.csv", "x,y", np.where(np.arange(600) % 5 == 0, STEPS / 10, 999_999_999), STEPS)
    assert sprintnn.json("inspect", "data.csv")["columns"][0]["values"] == "0 to 1000000000"


@pytest.mark.parametrize("members", [1, 2])
def test_a_target_far_from_zero_keeps_its_digits(sprintnn, members):
    x = np.linspace(0, 1, 300)
    write("data.csv", "x,y", x, 1e9 + 10 * x)
    assert (
        sprintnn.json("train", "data.csv", *SMALL, "--members", members, "-o", "model")["validation"]["r2"]
        > 0.99
    )
    assert sprintnn.json("eval", "model", "data.csv")["r2"] > 0.99
    sprintnn("predict", "model", "data.csv", "-o", "out.npy")
    text = sprintnn("predict", "model", "data.csv").stdout.split()[1:]
    for found in (np.load("out.npy"), text, sprintnn.json("predict", "model", "data.csv")["predictions"]):
        np.testing.assert_allclose(np.array(found, float).ravel(), 1e9 + 10 * x, rtol=0, atol=0.3)


def test_large_ids_of_categories_match_from_an_array(sprintnn):
    ids = 2**24 + np.arange(120) % 4
    write("data.csv", "shop,y", ids, ids % 4 + 0.5)
    sprintnn("train", "data.csv", "--categorical", "shop", *SMALL, "-o", "model")
    np.save("new.npy", ids[:4, None])
    found = sprintnn.json("predict", "model", "new.npy")["predictions"]
    np.testing.assert_allclose(np.ravel(found), [0.5, 1.5, 2.5, 3.5], atol=0.05)


@pytest.mark.parametrize(("encoding", "labels"), [("GBK", ["北京", "上海"]), ("Shift_JIS", ["東京", "表"])])
def test_a_named_encoding_is_read_and_remembered(sprintnn, encoding, labels):
    Path("data.csv").write_bytes(("x,city\n" + f"1,{labels[0]}\n2,{labels[1]}\n" * 9).encode(encoding))
    sprintnn("train", "data.csv", "--encoding", encoding, *SMALL, "-o", "model")
    assert set(sprintnn.json("inspect", "model")["classes"]) == set(labels)
    assert sprintnn.json("eval", "model", "data.csv")["accuracy"] == 1
    assert (
        "knows no encoding 'Elvish'"
        in sprintnn("inspect", "data.csv", "--encoding", "Elvish", status=2).stderr
    )


def test_windows_1252_is_a_guess_that_names_the_flag(sprintnn):
    Path("data.csv").write_bytes("x,city\n1,Köln\n2,Oslo\n".encode("cp1252"))
    (note,) = sprintnn.json("inspect", "data.csv")["notes"]
    assert all(part in note for part in ("Line 2", "Windows-1252", "--encoding"))


def test_rows_of_weight_zero_shape_nothing(sprintnn):
    x = np.random.default_rng(0).random(300)
    write("clean.csv", "x,kind,w,y", x, ["a", "b"] * 150, [1] * 300, x)
    header, *rows = Path("clean.csv").read_text().splitlines(True)
    Path("data.csv").write_text("".join([header, "1e6,c,0,99999999\n" * 9, *rows]))
    for name in ("clean", "data"):
        sprintnn("train", f"{name}.csv", "--weight", "w", *SMALL, "-o", name)
    assert Path("data").read_bytes() == Path("clean").read_bytes()


@pytest.mark.parametrize("loss", ["absolute", "huber", "squared"])
def test_one_wild_target_gets_a_warning_and_does_not_sway_a_robust_loss(sprintnn, loss):
    x = np.random.default_rng(0).random(1000)
    write("clean.csv", "x,y", x, x)
    write("data.csv", "x,y", x, np.where(np.arange(1000) == 7, 99999999, x))
    assert (
        "is 99999999 in row 8"
        in sprintnn("train", "data.csv", "--loss", loss, *SMALL, "-q", "-o", "model").stderr
    )
    assert loss == "squared" or sprintnn.json("eval", "model", "clean.csv")["r2"] > 0.99
    assert sprintnn("train", "clean.csv", "--loss", loss, *SMALL, "-q", "-o", "model").stderr == ""


def test_the_epoch_is_chosen_by_log_loss(sprintnn):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 30))
    write(
        "data.csv",
        ",".join(f"x{i}" for i in range(30)) + ",y",
        *X.T,
        2 * X[:, 0] + rng.logistic(size=1000) > 0,
    )
    result = sprintnn.json("train", "data.csv", "--hidden", "64,64", "-o", "model")
    assert result["validation"]["log_loss"] < np.log(2)
    assert result["best_epoch"] < result["epochs"] / 2


def test_credit_g_keeps_an_epoch_of_low_log_loss(sprintnn, public_data):
    Path("data.csv").write_bytes(gzip.decompress((public_data / "suite" / "credit_g.csv.gz").read_bytes()))
    assert (
        sprintnn.json("train", "data.csv", "--hidden", "128,128", "-o", "model")["validation"]["log_loss"]
        < 0.6
    )


@pytest.mark.parametrize(
    ("rows", "codes", "network"),
    [(400, 600, []), (400, 600, ["--hidden", 32, "--members", 5]), (900, 100, [])],
)
def test_a_code_of_pure_noise_does_no_harm(sprintnn, rows, codes, network):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    write(
        "data.csv",
        "x,code,y",
        x,
        [f"c{i}" for i in rng.integers(codes, size=rows)],
        2 * x + rng.logistic(size=rows) > 0,
    )
    losses = [
        sprintnn.json("train", "data.csv", *flags, *network, "-o", "model")["validation"]["log_loss"]
        for flags in ([], ["--drop", "code"])
    ]
    assert losses[0] < 1.1 * losses[1]


def test_rare_categories_that_bear_on_the_target_are_learnt(sprintnn):
    rng = np.random.default_rng(0)
    codes = rng.integers(150, size=900)
    write("data.csv", "code,y", [f"c{i}" for i in codes], rng.normal(size=150)[codes])
    assert sprintnn.json("train", "data.csv", *SMALL, "-o", "model")["validation"]["r2"] > 0.8
