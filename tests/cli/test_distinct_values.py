"""Distinct values stay distinct."""

from pathlib import Path

import numpy as np
import pytest
from small_tables import SMALL, write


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
