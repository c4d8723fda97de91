"""Files as people save them are read, or refused with their real cause."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, parquet


def inspect(sprintnn, content, *flags):
    Path("data").write_text(content)
    return sprintnn.json("inspect", "data", *flags)


def spectra(rows):
    values = np.random.default_rng(0).random((rows, 2)).round(3)
    return "".join(f"{a},{b},{['oak', 'elm'][i % 2]}\n" for i, (a, b) in enumerate(values))


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("400,410,kind", spectra(2)),
        ("400,410,kind", spectra(40)),
        ("country,2019,2020", "Chad,1500,2500\nPeru,3100,900\nMali,20,2019\n"),
        ("1,2,kind", spectra(40)),
        ("410,400,420,kind", "".join(f"0.5,{row}" for row in spectra(40).splitlines(True))),
        ("country,2019", "Chad,1.5\nPeru,2.5\nMali,3.5\n"),
        ("country,2019,2020", "Chad,1950,2050\nPeru,2010,1900\n"),
        ("country,2020-01-22,2020-01-23", "Chad,1,2\nPeru,3,9\n"),
    ],
)
def test_numbers_may_name_columns(sprintnn, header, rows):
    found = inspect(sprintnn, f"{header}\n{rows}")
    assert [column["name"] for column in found["columns"]] == header.split(",")
    assert "--header no" in found["notes"][0]


@pytest.mark.parametrize(
    "rows",
    [
        "Ann,25,50000\nBob,31,42000\nCy,47,61000\n",
        "Ann,1990,2010\nBob,1985,2001\n",
        "0.1,0.2,ash\n" + spectra(40),
    ],
)
def test_a_first_row_like_the_others_is_data(sprintnn, rows):
    assert inspect(sprintnn, rows)["rows"] == rows.count("\n")


@pytest.mark.parametrize(
    "footer",
    [
        "\nSource: the census\n",
        "\nSource: a, b, c\n",
        "\nCounted by us, in May, 2024\n",
        ",,\nSource: the census,,\n,,\n",
        "\nAll in metres, as of May\nNote: a, b\n\n(c) 2024\n",
    ],
)
def test_notes_below_a_table_are_skipped_with_a_note(sprintnn, footer):
    found = inspect(sprintnn, f"a,b,kind\n{spectra(4)}{footer}")
    assert found["rows"] == 4
    assert "below the table" in found["notes"][0]


def test_a_first_row_that_may_be_a_header_gets_a_note(sprintnn):
    assert "--header yes" in inspect(sprintnn, "0.1,0.2,ash\n" + spectra(40))["notes"][0]


def test_comments_are_counted_wherever_they_are_among_the_rows(sprintnn):
    assert "3 comments" in inspect(sprintnn, "a,b\n# 1,2\n3,4\n# 5,6\n7,8\n# 9,0\n")["notes"][0]


def test_a_short_row_below_a_blank_line_is_no_note(sprintnn):
    Path("data").write_text(f"a,b,kind\n{spectra(4)}\n1,2\n")
    assert "line 7: it has 2 cells" in sprintnn("inspect", "data", status=1).stderr


@pytest.mark.parametrize(
    ("separator", "early", "last", "values"),
    [
        (",", "02/01/2024", "13/01/2024", "2024-01-02 to 2024-01-13"),
        (";", "1,250", "2,5", "1.25 to 2.5"),
        (",", '"1,250"', '"2,5"', "1.25 to 2.5"),
        ("\t", "1.250", "2,5", "2.5 to 1250"),
        (";", "1", "1,250;0\n2,5", "1 to 2.5"),
    ],
)
def test_a_deciding_cell_may_come_late_even_in_a_pipe(sprintnn, separator, early, last, values):
    padding = "7" * 30
    text = f"x{separator}y\n" + f"{early}{separator}{padding}\n" * 150_000 + f"{last}{separator}0\n"
    found = json.loads(
        subprocess.check_output([sprintnn.path, "inspect", "-", "--json"], input=text, text=True)
    )
    assert (found["rows"], found["columns"][0]["values"]) == (text.count("\n") - 1, values)


def test_a_guess_by_convention_gets_a_note(sprintnn):
    notes = inspect(sprintnn, 'a,day,y\n"1,250",01.02.2024,1\n"2,500",03.04.2024,2\n')["notes"]
    assert "--decimal comma overrides" in notes[0]
    assert "--dates mdy overrides" in notes[1]


def test_a_repeated_name_gets_a_number(sprintnn):
    found = inspect(sprintnn, "a,a,a.1,a,y\n1,2,3,4,5\n", "--drop", "a")
    assert found["feature_names"] == ["a.2", "a.1", "a.3"]
    assert "Column 2 repeats an earlier name" in found["notes"][0]


@pytest.mark.parametrize(
    ("content", "cause", "remedy"),
    [
        (parquet.write_table, "it is Parquet", "CSV"),
        (feather.write_feather, "it is Feather", "CSV"),
        (b"PK\3\4\x14\0\6\0", "xlsx", "CSV"),
        (b"% weather\n@RELATION w\n@attribute a real\n@data\n1,2\n", "it is ARFF", "CSV"),
        (b'a,b\n1,x\n2,"say \\"hi\\" now"\n', "line 3: it has backslash escapes", "doubled"),
        (b"a,b\n1,x\n2,y\n3,x\\,y\n", "line 4: it has backslash escapes", "quotes"),
        ("a,b\n1,é\n".encode() + b"2,x\n3,\xe9\n", "line 4: the file was read as UTF-8", "--encoding"),
    ],
    ids=range(7),
)
def test_a_refusal_names_the_format_or_the_line(sprintnn, content, cause, remedy):
    content(pa.table({"a": [1, 2]}), "data") if callable(content) else Path("data").write_bytes(content)
    error = sprintnn("inspect", "data", status=1).stderr
    assert cause in error
    assert remedy in error


@pytest.mark.parametrize(
    ("content", "flags", "said"),
    [
        (",a,b\n0,1.5,2.0\n1,3.0,4.0\n", [], "rows' names"),
        ("0,1\n1.5,2.0\n3.0,4.0\n", ["--header", "yes"], ""),
        ("Stiffness;\n1,5;2\n;\n3;4\n\nSource: us\n", [], "below the table"),
        ("1.500;2\n3;4\n", [], ""),
        ("1,500;2\n3;4\n", ["--decimal", "comma"], ""),
    ],
)
def test_a_matrix_is_read_as_a_table_is(sprintnn, content, flags, said):
    Path("in.csv").write_text(content)
    np.save("identity.npy", np.eye(2))
    lines = sprintnn("matmul", "in.csv", "identity.npy", *flags, "-o", "out.npy").stderr.splitlines()
    assert lines.pop().startswith("Wrote out.npy")
    assert said in "".join(lines) if said else not lines
    assert np.load("out.npy").tolist() == [[1.5, 2], [3, 4]]


def test_a_matrix_that_may_start_with_a_frames_header_gets_a_warning(sprintnn):
    np.save("identity.npy", np.eye(3))
    for last, warned in (("3.5,4.5,5.5", True), ("3,4,5", False)):
        Path("in.csv").write_text(f"0,1,2\n{last}\n")
        assert (
            "--header yes" in sprintnn("matmul", "in.csv", "identity.npy", "-o", "out.npy").stderr
        ) == warned
        assert np.load("out.npy").shape == (2, 3)
