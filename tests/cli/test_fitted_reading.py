"""A model remembers how its data was read, and each row in gives one row out."""

import csv
import datetime
import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

SMALL = ("--hidden", 8, "--epochs", 3, "--threads", 1)
X = np.random.default_rng(0).uniform(0.5, 3, 60).round(2)


def lines(header, rows):
    return "".join(f"{line}\n" for line in [header, *rows])


def train(sprintnn, text, *flags):
    Path("train.csv").write_text(text)
    return sprintnn("train", "train.csv", *SMALL, *flags, "-o", "model")


def predict(sprintnn, text, *flags, status=0):
    """The rows of the output, and the notes."""
    Path("new.csv").write_text(text)
    done = sprintnn("predict", "model", "new.csv", *flags, status=status)
    return list(csv.reader(io.StringIO(done.stdout)))[1:], done.stderr


def assert_same(sprintnn, text, plain, *flags):
    found, expected = predict(sprintnn, text, *flags)[0], predict(sprintnn, plain)[0]
    assert len({tuple(row) for row in expected}) == len(expected) == plain.count("\n") - 1
    assert found == expected


def two_numbers(sprintnn):
    train(sprintnn, lines("a,b,y", (f"{a},{b},{a - b:.2f}" for a, b in zip(X, X[::-1], strict=True))))


def test_missing_words_hold_for_new_rows_unless_a_flag_replaces_them(sprintnn):
    train(sprintnn, lines("a,b,y", (f"{a if a > 1 else 9999},1,{a}" for a in X)), "--missing", "9999,unk")
    (blank,), _ = predict(sprintnn, "a,b\n,1\n")
    assert predict(sprintnn, "a,b\n9999,1\n9999.0,1\nunk,1\n")[0] == [blank] * 3
    np.save("new.npy", np.array([[9999, 1]], np.float32))
    assert sprintnn("predict", "model", "new.npy").stdout.split()[1:] == blank
    for words in ("-1", ""):
        assert predict(sprintnn, "a,b\n9999,1\n", "--missing", words)[0] != [blank]
    assert predict(sprintnn, "a,b\n-1,1\n", "--missing=-1")[0] == [blank]


def test_the_date_order_and_the_decimal_mark_hold_for_one_row(sprintnn):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(5 * i) for i in range(60)]
    rows = (f"{day:%d/%m/%Y};{a};{a}".replace(".", ",") for day, a in zip(days, X, strict=True))
    train(sprintnn, lines("day;a;y", rows))
    assert_same(sprintnn, "day;a\n03/04/2024;1,500\n", "day,a\n2024-04-03,1.5\n")
    assert_same(
        sprintnn,
        "day;a\n03/04/2024;1,500\n",
        "day,a\n2024-03-04,1500\n",
        "--dates",
        "mdy",
        "--decimal",
        "point",
    )
    # A file that shows itself to be written otherwise is read as it is written.
    assert_same(
        sprintnn, "day,a\n03/04/2024,1.500\n03/14/2024,2.5\n", "day,a\n2024-03-04,1.5\n2024-03-14,2.5\n"
    )


def test_a_mark_that_the_training_data_cannot_explain_is_still_refused(sprintnn):
    two_numbers(sprintnn)
    assert "--decimal" in predict(sprintnn, "a;b\n1,500;2\n", status=1)[1]


@pytest.mark.parametrize(
    ("form", "other", "names"), [("{} kg", "50 g", ("'kg'", "'g'")), ("${}", "€50", ("'$'", "'€'"))]
)
def test_another_unit_is_refused(sprintnn, form, other, names):
    rows = [f"{form.format(a)},{a}" for a in X]
    train(sprintnn, lines("w,y", rows))
    assert_same(sprintnn, f"w\n{form.format(2)}\n", "w\n2\n")
    Path("mixed.csv").write_text(lines("w,y", [*rows, f"{other},1"]))
    for error in (
        predict(sprintnn, f"w\n{other}\n", status=1)[1],
        sprintnn("inspect", "mixed.csv", status=1).stderr,
    ):
        assert all(name in error for name in names)


@pytest.mark.parametrize("words", [["1d", "2h"], [f"{n}{s}" for n in range(1, 15) for s in "ABC"]])
def test_sizes_and_seats_are_categories_and_no_mixed_units(sprintnn, words):
    Path("data.csv").write_text(lines("w,y", (f"{word},{i}" for i, word in enumerate(words * 4))))
    assert sprintnn.json("inspect", "data.csv")["columns"][0]["kind"] == "category"


def test_the_models_names_tell_the_header_of_one_column(sprintnn):
    train(sprintnn, lines("town,y", ["Oslo,1.5", "Rome,2.5", '"Washington, DC",4'] * 9))
    assert len(predict(sprintnn, "town\nOslo\nRome\n")[0]) == 2
    assert_same(sprintnn, "Town\nOslo\nWashington, DC\n", 'id,town\n1,Oslo\n2,"Washington, DC"\n')
    assert_same(sprintnn, "Oslo\nRome\n", "town\nOslo\nRome\n")


def test_one_column_of_decimal_commas_is_not_split(sprintnn):
    train(sprintnn, lines("v;y", (f"{a};{a}".replace(".", ",") for a in X)))
    for text in ("v\n1,50\n0,75\n", "1,50\n0,75\n", "1,50 kg\n0,75 kg\n"):
        assert_same(sprintnn, text, "v\n1.5\n0.75\n")


@pytest.mark.parametrize(("trained", "new"), [("", "+02:00"), ("Z", "")])
def test_a_change_of_zone_gets_a_warning_even_when_quiet(sprintnn, trained, new):
    train(
        sprintnn,
        lines("at,y", (f"2024-01-{i % 28 + 1:02}T{i % 24:02}:00{trained},{a}" for i, a in enumerate(X))),
    )
    assert "Warning: column 1 ('at')" in predict(sprintnn, f"at\n2024-01-05T10:00{new}\n", "-q")[1]
    assert predict(sprintnn, f"at\n2024-01-05T10:00{trained}\n")[1] == ""


def test_new_gaps_are_counted_or_refused(sprintnn):
    train(sprintnn, lines("a,b,y", (f"{a},{a if a > 1 else ''},{a}" for a in X)))
    notes = predict(sprintnn, "a,b\n1,\n,1\nNA,2\n")[1]
    assert "column 1 ('a'): the value is missing in 2 of 3 rows" in notes
    assert "'b'" not in notes
    assert "row 2, column 1 ('a')" in predict(sprintnn, "a,b\n1,\n,1\n", "--gaps", "error", status=1)[1]
    assert len(predict(sprintnn, "a,b\n1,\n", "--gaps", "error")[0]) == 1


def test_a_row_of_empty_cells_is_a_row(sprintnn):
    two_numbers(sprintnn)
    plain = "a,b\n1,1\nNA,NA\n-1,-1\n"
    for text in ("a,b\n1,1\n,\n-1,-1\n", 'a,b\n,\n1,1\n\n"",""\n  \n-1,-1\n,\n,\n', "a\tb\n1\t1\n\t\n-1\t-1"):
        assert_same(sprintnn, text, plain)
    assert_same(sprintnn, "a,b\nunk,unk\n1,1\n2,2\n", "a,b\nNA,NA\n1,1\n2,2\n", "--missing", "unk")
    train(sprintnn, lines("a,y", (f"{a},{a}" for a in X)))
    assert_same(sprintnn, 'a\n1\n""\n\n-1\n', "a\n1\nNA\n-1\n")
    assert_same(sprintnn, "a\n#N/A\n1\n", "a\nNA\n1\n")


def test_empty_rows_count_across_the_parts_of_a_long_file(sprintnn):
    two_numbers(sprintnn)
    gap = ",\n" * 200_000
    rows, _ = predict(sprintnn, f"a,b\n1,1\n{gap}-1,-1\n{gap}\nSource: us\n")
    assert len(rows) == 200_002
    assert [rows[0], rows[-1]] == predict(sprintnn, "a,b\n1,1\n-1,-1\n")[0]


def test_labels_stay_with_their_rows(sprintnn):
    rows, labels = [f"{a},1" for a in X], [str(a) for a in X]
    rows[10], labels[30] = ",", '""'
    Path("labels.csv").write_text(lines("y", labels))
    assert "Left out 1 row" in train(sprintnn, lines("a,b", rows), "--labels", "labels.csv").stderr
    apart = sprintnn.json("eval", "model", "train.csv", "--labels", "labels.csv")
    train(sprintnn, lines("a,b,y", map(",".join, zip(rows, labels, strict=True))))
    assert apart == sprintnn.json("eval", "model", "train.csv")
    assert apart["rows"] == 59
    Path("train.csv").write_text("a,b\n1,1\n2,2\n,\n")
    Path("labels.csv").write_text('y\n""\n1\n2\n')
    assert "pair up" in sprintnn("inspect", "train.csv", "--labels", "labels.csv", status=1).stderr


def test_labels_with_decimal_commas_are_one_target(sprintnn):
    Path("labels.csv").write_text(lines("y", (str(a).replace(".", ",") for a in X)))
    Path("data.csv").write_text(lines("a;b", (f"{a};1".replace(".", ",") for a in X)))
    assert sprintnn.json("inspect", "data.csv", "--labels", "labels.csv")["targets"] == ["y"]


def test_a_last_row_of_a_trained_category_is_no_total(sprintnn):
    train(sprintnn, lines("firm,a,y", (f"{['Total', 'Shell'][i % 2]},{a},{a}" for i, a in enumerate(X))))
    assert len(predict(sprintnn, "firm,a\nShell,1\nTotal,2\n")[0]) == 2
    rows, notes = predict(sprintnn, "firm,a\nShell,1\nSum,2\n")
    assert (len(rows), "Skipped the last line" in notes) == (1, True)


def test_a_stray_quote_names_the_lines_that_it_swallows(sprintnn):
    rows = [f"{i}\tpipe\t{i % 3}" for i in range(240)]
    rows[20], rows[220] = '20\t"open\t1', '220\tpipe 12"\t1'
    assert (
        "opens on line 22 and closes on line 222" in train(sprintnn, lines("a\tnote\ty", rows), "-q").stderr
    )
    rows[220] = '220\tpipe\t12"'
    Path("data.csv").write_text(lines("a\tnote\ty", rows))
    assert "line 22, whose quote runs to line 222" in sprintnn("inspect", "data.csv", status=1).stderr


def test_one_cell_too_many_gets_a_note(sprintnn):
    two_numbers(sprintnn)
    assert "row names" in predict(sprintnn, "a,b\n1,1,7\n")[1]
    assert "line 3" in predict(sprintnn, "a,b\n1,1\n1,1,7\n2,2\n", status=1)[1]


def test_a_column_serves_one_feature(sprintnn):
    train(sprintnn, lines("t,T,y", (f"{a},{b},{a}" for a, b in zip(X, X[::-1], strict=True))))
    assert "the column 'T'" in predict(sprintnn, "t\n1\n", status=1)[1]
    assert_same(sprintnn, "T,t\n2,1\n", "t,T\n1,2\n")
    sprintnn("train", "train.csv", "--drop", "t", *SMALL, "-o", "model")
    assert "the column 'T'" in predict(sprintnn, "t,y\n1,1\n", status=1)[1]


def test_kept_columns_follow_the_predictions_as_text(sprintnn):
    two_numbers(sprintnn)
    text = 'id,b,a,name\n007,1,2,"Doe, J"\n,,,\n9007199254740993,1,3,=1+1\n'
    rows, _ = predict(sprintnn, text, "--keep", "name,id")
    assert [row[1:] for row in rows] == [["Doe, J", "007"], ["", ""], ["'=1+1", "9007199254740993"]]
    assert [row[:1] for row in rows] == predict(sprintnn, text)[0]
    result = sprintnn.json("predict", "model", "new.csv", "--keep", "id")
    assert (result["kept_columns"], result["kept"]) == (["id"], [["007"], [""], ["9007199254740993"]])
    assert "no column 'key'" in predict(sprintnn, text, "--keep", "key", status=1)[1]
    assert "--keep" in predict(sprintnn, text, "--keep", "id", "-o", "out.npy", status=2)[1]


def test_a_long_file_gives_the_same_rows_in_every_form_of_output(sprintnn):
    train(sprintnn, lines("a,kind", (f"{a},{'élm' if a > 1.7 else 'oak'}" for a in X)), "--lr", 0.1)
    values = np.random.default_rng(0).integers(50, 300, 150_000) / 100
    kinds = np.where(values > 1.7, "élm", "oak")
    rows, _ = predict(
        sprintnn, lines("a,kind", map("{},{}".format, values, kinds)), "--scores", "--keep", "a"
    )
    assert [float(row[3]) for row in rows] == values.tolist()
    scores = np.array([row[1:3] for row in rows], np.float32)
    first = {value: index for index, value in reversed(list(enumerate(values)))}
    np.testing.assert_array_equal(scores, scores[[first[value] for value in values]])
    np.save("new.npy", np.asfortranarray(np.column_stack([values, values])))
    sprintnn("predict", "model", "new.npy", "--scores", "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), scores, strict=True)
    with open("new.csv") as piped:
        result = json.loads(
            subprocess.check_output([sprintnn.path, "predict", "model", "-", "--json"], stdin=piped)
        )
    assert result["predictions"] == [row[0] for row in rows]
    Path("labels.csv").write_text(lines("truth", kinds))
    for flags in ([], ["--labels", "labels.csv"]):
        scored = sprintnn.json("eval", "model", "new.csv", *flags)
        assert (scored["rows"], scored["accuracy"]) == (150_000, np.mean(kinds == result["predictions"]))
