"""The commands that explain and time a network's step."""

import csv
from pathlib import Path

import pytest


def test_bench_prints_what_the_peers_print(sprintnn, device):
    text = sprintnn("bench", "networks", "9-20-3@40", "--device", device, "--precision", "fp32").stdout
    rows = list(csv.reader(text.splitlines()))
    assert [row[:3] for row in rows] == [["sprintnn-fp32", "9-20-3@40", job] for job in ("train", "infer")]
    assert all(float(row[3]) > 0 for row in rows)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_the_environment_cannot_turn_float32_into_tf32(sprintnn, device):
    # Large enough to go through cuBLASLt. No time is given unless the outputs match the reference's.
    job = ["bench", "networks", "128-1024-1024-10@4096", "--device", device, "--precision", "fp32"]
    lines = sprintnn(*job, NVIDIA_TF32_OVERRIDE="1").stdout.splitlines()
    assert [line.split(",")[2] for line in lines] == ["train", "infer"]


def test_plan_explains_and_draws(sprintnn, flowers, device):
    Path("model").rename("<script>")
    text = sprintnn(
        "plan", "<script>", "--device", device, "--report", "plan.html", "--dot", "plan.dot"
    ).stdout
    assert "Fused, since" in text
    assert "never stored" in text
    assert 'forward0 -> forward1 [label="output0"]' in Path("plan.dot").read_text()
    page = Path("plan.html").read_text()
    assert page.count("<svg") == 4
    assert "The network: dense" in page
    assert page.count("GFLOP/s") == 4
    assert "<script" not in page
    assert "http" not in page


def test_bench_schedules_times_each_and_auto(sprintnn, device):
    results = sprintnn.json("bench", "schedules", "9-20-3@40", "--device", device)["results"]
    assert [r["peer"] for r in results if r["job"] == "train"] == [
        "sequential",
        "graph",
        "tiles",
        "fused",
        "auto",
    ]
