import csv
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest


def results(folder):
    return list(csv.DictReader(Path(folder, "results.csv").read_text().splitlines()))


def check_page(folder, least_charts):
    charts = list(Path(folder).glob("*.svg"))
    page = Path(folder, "report.html").read_text()
    assert page.count("<svg") == len(charts) >= least_charts
    assert all(ElementTree.parse(chart).find(".//{*}polyline") is not None for chart in charts)
    assert "Hardware" in page
    assert "http" not in page


def test_bench_matrices_without_a_gpu(sprintnn, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = sprintnn("bench", "matrices", 1, 30, 20, "--out", "new/out", "--split-csv", "--threads", 2)
    rows = results("new/out")
    assert ",".join(rows[0]) == "operation,implementation,size,upload_s,compute_s,download_s,error,spread"
    assert {(row["operation"], row["implementation"], row["size"]) for row in rows} == {
        (operation, name, size)
        for operation in ("multiply", "invert")
        for name in ("single", "threads", "openmp", "cpu", "openblas")
        for size in ("1", "21")
    }
    assert all(float(row["compute_s"]) > 0 and float(row["error"]) < 1e-5 for row in rows)
    assert "Skipped cuda" in done.stderr
    assert "Skipped cublas" in done.stderr
    assert "sprintnn on the CPU against OpenBLAS: " in done.stdout
    check_page("new/out", 4)

    assert len(list(Path("new/out").glob("*_*.csv"))) == 6
    threads = [row for row in rows if (row["operation"], row["implementation"]) == ("invert", "threads")]
    lines = [f"{row['size']} {row['compute_s']}" for row in threads]
    assert Path("new/out/inversion_MultiThread.csv").read_text().splitlines() == lines


def test_bench_matrices_in_batches(sprintnn, device):
    names = ["cpu", "openblas"] + (["cuda", "cublas"] if device == "cuda" else [])
    done = sprintnn("bench", "matrices", 8, 8, 1, "--only", ",".join(names), "--batch", 100, "--split-csv")
    assert [row["implementation"] for row in results("bench-matrices")] == 2 * names
    assert "in batches of 100" in Path("bench-matrices/report.html").read_text()
    assert ("on the GPU against sprintnn on the CPU" in done.stdout) == (device == "cuda")
    assert Path("bench-matrices/load_inversion_CUBLAS.csv").exists() == (device == "cuda")


@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="the processor has no AVX2")
def test_an_openblas_that_runs_old_kernels_is_warned_of(sprintnn, monkeypatch):
    sweep = ["bench", "matrices", 8, 8, 1, "--only", "openblas", "-q"]
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Prescott")
    warning = sprintnn(*sweep).stderr
    assert "has not recognised this processor" in warning
    assert "has not recognised" in Path("bench-matrices/report.html").read_text()
    monkeypatch.setenv("OPENBLAS_CORETYPE", warning.split("=")[-1].strip())
    assert not sprintnn(*sweep).stderr


def test_a_slow_implementation_is_skipped_with_a_note(sprintnn):
    flags = ["--only", "single", "--budget", "1e-9", "--dtype", "float64"]
    report = sprintnn.json("bench", "matrices", 10, 30, 10, *flags)
    assert [row["size"] for row in report["results"]] == [10, 10]
    assert all(row["error"] < 1e-14 for row in report["results"])
    assert "single's invert from size 20" in report["skipped"][1]


def test_finished_rows_outlive_a_kill(sprintnn):
    command = [sprintnn.path, "bench", "matrices", "10", "2000", "1", "--only", "cpu", "--out", "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        for _ in range(3):
            process.stderr.readline()
        process.kill()
    assert len(results("out")) >= 3
    assert Path("out/report.html").exists()


@pytest.mark.parametrize(
    "arguments", ["0 5 1", "5 4 1", "1 5 0", "1 5 1 --only gpu", "1 5 1 --budget 0", "1 5 1 --batch 0"]
)
def test_bad_sweeps_are_usage_errors(sprintnn, arguments):
    sprintnn("bench", "matrices", *arguments.split(), status=2)
    assert not Path("bench-matrices").exists()


def test_bench_scaling_marks_what_it_extrapolates(sprintnn):
    done = sprintnn(
        "bench", "scaling", "--widths", "8,30000", "--batches", "4", "--threads", 1, "--out", "out"
    )
    rows = {(row["job"], row["implementation"], row["width"]): row for row in results("out")}
    for job in ("train", "predict"):
        cpu, reference = rows[job, "cpu", "8"], rows[job, "reference", "8"]
        assert float(cpu["over_reference"]) == pytest.approx(
            float(reference["seconds"]) / float(cpu["seconds"]), rel=0.01
        )
        assert (cpu["over_cpu"], cpu["extrapolated"]) == ("1", "no")
        assert rows[job, "reference", "30000"]["extrapolated"] == "yes"
    assert "Extrapolated reference at width 30000" in done.stderr
    check_page("out", 6)
