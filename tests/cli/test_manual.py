"""Runs the manual's examples on small files of the names that they use."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
# These need published files, or take minutes. Other tests run their like.
LEFT_OUT = re.compile(
    r"sprintnn (bench|digits|convert NN/data|train train-images)|\.traceg|--workload recipe"
)
PYTHON_START = """
import json, numpy as np, onnxruntime, pandas as pd, sprintnn
from sprintnn import MLPRegressor
X_new = X = pd.read_csv("houses.csv")
y = X.pop("price") > 200
X.to_csv("new.csv", index=False)
images, labels = np.load("images.npy"), np.load("labels.npy")
rows = np.float32([[82.5, 1]])
"""


def examples(language):
    found = {name: re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL) for name, text in PAGES.items()}
    return {name: blocks for name, blocks in found.items() if blocks}


def shortened(example):
    example = re.sub(r"(sprintnn field \S+)(?!.*--steps)(?= )", r"\1 --steps 2", example)
    example = re.sub(r"(time[ =])\d+", r"\g<1>0.1", example)
    return re.sub(r"((?:trials|steps)[ =])\d+", r"\g<1>2", example).replace('"cuda"', '"cpu"')


@pytest.fixture
def files(sprintnn):
    rng = np.random.default_rng(0)
    houses = pd.DataFrame({"area": rng.uniform(30, 150, 60), "town": rng.choice(["York", "Hull"], 60)})
    houses["price"] = 2 * houses["area"] + 20 * (houses["town"] == "York")
    for name in ("houses.csv", "new.csv", "test.csv"):
        houses.to_csv(name, index=False)
    houses["clicked"] = houses.pop("price") > 200
    houses.to_csv("clicks.csv", index=False)
    images = rng.integers(256, size=(8, 28, 28), dtype=np.uint8)
    for name, array in {"images": images, "labels": np.arange(8) % 2, "a": np.eye(3), "b": np.eye(3)}.items():
        np.save(name, array)
    for i, image in enumerate(images):
        os.makedirs(f"pictures/{i % 2}", exist_ok=True)
        Image.fromarray(image[:8, :8]).save(f"pictures/{i % 2}/{i}.png")
    shutil.copytree("pictures", "test-pictures")
    Image.fromarray(images[0]).save("photo.jpg")
    np.save("volume.npy", images[:6, :5, :5])
    pd.DataFrame(rng.uniform(size=(60, 3)), columns=["east", "north", "height"]).to_csv(
        "survey.csv", index=False
    )
    Path("burgers.toml").write_text(examples("toml")["equations.md"][0])
    Path("examples").symlink_to(ROOT / "examples")
    runs = pd.DataFrame(rng.uniform(size=(9, 3)), columns=["radius", "head", "flow"])
    runs.to_csv("runs.csv", index=False)
    runs.assign(**{"dflow/dradius": 0.5, "dflow/dhead": 2.5}).to_csv("runs_with_slopes.csv", index=False)
    Path("a.mtx").write_text("%%MatrixMarket matrix array real general\n2 2\n0\n1\n1\n0\n")
    sprintnn("train", "houses.csv", "--hidden", 4, "-o", "model.safetensors")
    sprintnn("convert", "model.safetensors", "model.onnx")


def commands_of(blocks):
    lines = re.findall(r"^(?:build/|mpirun .* |srun .* )?(sprintnn .*)$", "".join(blocks), re.MULTILINE)
    return [shlex.split(shortened(line), comments=True)[1:] for line in lines if not LEFT_OUT.search(line)]


@pytest.mark.parametrize("page", [name for name, blocks in examples("sh").items() if commands_of(blocks)])
def test_the_commands_succeed(sprintnn, files, page):
    for arguments in commands_of(examples("sh")[page]):
        sprintnn(*arguments, status=0)


@pytest.mark.parametrize("page", examples("python"))
def test_the_python_runs(files, page):
    if "import torch" in PAGES[page] and not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    program = PYTHON_START + shortened("".join(examples("python")[page]))
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "build" / "python")}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_cpp_program_links_to_the_shared_library_and_runs(files):
    Path("main.cpp").write_text(examples("cpp")["cpp.md"][0])
    link = [f"-L{ROOT}/build", f"-Wl,-rpath,{ROOT}/build", "-lsprintnn"]
    subprocess.run(["c++", "-std=c++20", f"-I{ROOT}/include", "main.cpp", *link], check=True)
    os.remove("model.onnx")
    subprocess.run(["./a.out"], check=True)
    assert Path("model.onnx").exists()


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
