"""A model exported as C compiles without a warning, and gives the library's predictions and gradients."""

import csv
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from c_models import STRICT, assert_close, call, check_c, compiled, expected_of, run
from exports import CONVOLUTIONS, QUICK, activations, train_on, write_table
from gpu_required import skip_or_fail
from onnx_graphs import Graph
from random_graph import RandomGraph

GRAPHS = int(os.environ.get("SPRINTNN_RANDOM_GRAPHS", "12"))
BLOCKS = (
    "dense:70,residual(layernorm,dense:12,mish,dropout:0.1,dense:70),skip(dense:5,clamp:-inf:1),dense:2,elu"
)


def check_trained(sprintnn, x, labels, *flags):
    train_on(sprintnn, x, labels, *flags)
    outputs, jacobians = check_c("model", x)
    assert outputs.std(axis=0).min() > 0
    assert jacobians.any()


def train_on_table(sprintnn, rng, *more):
    """Writes `model` and new.csv, and returns that file's rows, coded as the export's comment says."""
    write_table("train.csv", rng, 1000, towns=100)
    table = write_table("new.csv", rng, 100, towns=110)
    rows = pd.read_csv("train.csv")
    rows.assign(price=np.exp(rows["price"])).to_csv("train.csv", index=False)
    flags = ["--hidden", 8, "--members", 2, "--bins", 4, "--loss", "gamma", *more]
    sprintnn("train", "train.csv", "-o", "model", *flags, *QUICK)
    sprintnn("convert", "model", "net.c")
    listed = re.findall(r'^ \* {7}(\d+) "(.*)"$', Path("net.c").read_text(), re.MULTILINE)
    codes = {category: int(code) for code, category in listed}

    def number(cell):
        if cell is None:
            return np.nan
        return codes.get(cell, -1) if isinstance(cell, str) else np.array(cell).astype(float)

    return np.array([[number(cell) for cell in row] for row in table], np.float32)


def test_every_activation(sprintnn, rng):
    # Side by side, so that each one's slope counts in the Jacobian.
    network = ",".join(f"skip(dense:3,{activation})" for activation in activations())
    x = rng.normal(5, 3, size=(100, 4)).astype(np.float32)
    check_trained(sprintnn, x, x[:, :2] * [1, 30], "--network", network)


@pytest.mark.parametrize(
    ("classes", "loss"),
    [
        (3, "cross-entropy"),
        (2, "binary-cross-entropy"),
        (3, "binary-cross-entropy"),
        (0, "binary-cross-entropy"),
        (0, "huber"),
    ],
)
def test_links_of_an_ensemble(sprintnn, rng, classes, loss):
    x = rng.normal(size=(100, 4)).astype(np.float32)
    labels = rng.integers(classes, size=100) if classes else rng.random((100, 2))
    check_trained(sprintnn, x, labels, "--hidden", 8, "--loss", loss, "--members", 3)


@pytest.mark.parametrize(
    "flags",
    [
        ["--loss", "poisson"],
        ["--loss", "tweedie:1.3"],
        ["--target-transform", "log"],
        ["--loss", "quantile:0.1,0.45,0.5,0.55,0.9"],
        ["--loss", "quantile:0.3,0.7", "--target-transform", "log"],
        ["--task", "multilabel"],
    ],
)
def test_links_of_amounts_quantiles_and_labels(sprintnn, rng, flags):
    x = rng.normal(size=(100, 4)).astype(np.float32)
    y = (x[:, :2] > 0).astype(float) if "multilabel" in flags else np.exp(x[:, :2]) * [20, 70]
    check_trained(sprintnn, x, y, "--hidden", 8, "--members", 2, *flags)


def test_a_threshold_is_stated_and_an_interval_refused(sprintnn, rng):
    x = rng.normal(size=(100, 4)).astype(np.float32)
    train_on(sprintnn, x, rng.integers(2, size=100), "--hidden", 4)
    sprintnn("convert", "model", "net.c", "--threshold", 0.25)
    assert "probability is 0.25." in Path("net.c").read_text()
    assert "drop --interval" in sprintnn("convert", "model", "net.h", "--interval", 0.9, status=2).stderr


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        ((4,), ["--hidden", "none"]),
        ((4,), ["--hidden", "130,130", "--residual", "--layer-norm", "--dropout", 0.1]),
        ((4,), ["--network", BLOCKS]),
        ((3, 10, 9), ["--network", CONVOLUTIONS]),
        ((2, 6, 5), ["--network", "conv:4:3:pad=same,residual(relu,conv:4:3:pad=same,hardswish),maxpool:2"]),
        ((2, 6, 5), ["--network", "skip(conv:3:3:pad=same,relu),skip(globalpool,dense:4,tanh)"]),
    ],
)
def test_networks(sprintnn, rng, row, flags):
    check_trained(sprintnn, rng.normal(size=(60, *row)).astype(np.float32), rng.integers(3, size=60), *flags)


def test_pixels_that_tie_in_a_pooling(sprintnn, rng):
    pictures = 255 * rng.integers(2, size=(40, 1, 6, 6), dtype=np.uint8)
    check_trained(sprintnn, pictures, rng.integers(3, size=40), "--network", "conv:2:1,maxpool:3:2:1,tanh")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("cc", ["-O0", "-Dnet_STORAGE=static"]),
        ("cc", ["-O3", "-march=native"]),
        ("clang", ["-Dnet_STORAGE=static"]),
    ],
)
def test_encoded_table(sprintnn, rng, compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    rows = train_on_table(sprintnn, rng)
    assert (rows == -1).any()
    assert "net_embedding_1" in Path("net.c").read_text()
    jacobians = check_c("model", "new.csv", rows, flags, compiler)[1]
    assert jacobians.any(axis=(0, 1)).tolist() == [True, False, False, True]


def test_waves_of_quantiles(sprintnn, rng):
    rows = train_on_table(sprintnn, rng, "--periodic", 3, "--scaling", "quantile")
    assert "net_periodic_backward" in Path("net.c").read_text()
    assert check_c("model", "new.csv", rows)[1].any(axis=(0, 1)).tolist() == [True, False, False, True]


def test_times_of_day_and_booleans(sprintnn, rng):
    times = np.datetime64("2021-01-01T00:00:00") + rng.integers(10**8, size=200)
    frame = pd.DataFrame({"time": times, "open": rng.random(200) < 0.5, "y": rng.normal(size=200)})
    frame.to_csv("rows.csv", index=False)
    sprintnn("train", "rows.csv", "-o", "model", "--hidden", 8, *QUICK)
    rows = np.column_stack([times.astype(float) / 86400, frame["open"]])
    assert check_c("model", "rows.csv", rows)[1].any(axis=(0, 1)).all()


def test_missing_value_that_training_never_met(sprintnn, rng):
    x = rng.normal(3, size=(100, 4)).astype(np.float32)
    train_on(sprintnn, x, x[:, 0], "--hidden", 8)
    x[::3, 1] = np.nan
    assert not check_c("model", x)[1][::3, :, 1].any()


def test_a_number_that_meant_missing_in_training_does_so_in_the_export(sprintnn, rng):
    x = rng.normal(size=(200, 2)).round(3)
    y = x.sum(axis=1)
    x[::5, 0] = -999.9
    np.savetxt("rows.csv", np.column_stack([x, y]), "%g", ",", header="a,b,y", comments="")
    sprintnn("train", "rows.csv", "--missing=-999.9", "-o", "model", "--hidden", 8, *QUICK)
    assert not check_c("model", "rows.csv", x)[1][::5, :, 0].any()
    assert "add -fno-finite-math-only" in run("cc", "-ffast-math", "-c", "net.c", status=1)


@pytest.mark.parametrize(("first", "level"), [(1.7e9, 0), (0, 1e9)])
def test_what_float32_would_lose_is_kept_in_float64(sprintnn, rng, first, level):
    share, noise = rng.random((2, 300)).round(4)
    x, y = np.column_stack([first + 60 * share, noise]), level + 10 * share
    np.savetxt("rows.csv", np.column_stack([x, y]), "%.6f", ",", header="time,noise,y", comments="")
    sprintnn("train", "rows.csv", "-o", "model", "--hidden", 16, "--members", 2, *QUICK)
    sprintnn("convert", "model", "net.c")
    outputs, jacobians = call(compiled("net.c"), x, 1, suffix="_float64")
    expected = expected_of("model", "rows.csv")
    assert_close(outputs - level, expected[0] - level)
    assert_close(jacobians, expected[1])
    check_c("model", x.astype(np.float32))


def test_a_model_of_the_first_release(sprintnn):
    released = Path(__file__).parents[1] / "released" / "format-1"
    pictures = np.load(released / "pictures.npy")
    assert check_c(released / "pictures.safetensors", pictures)[1].any()


def imported_functions(g):
    z = g.dense("x", 6, 4)
    positive = g.Add(g.Mul(z, z), 0.5)
    parts = [g.Cos(z), g.Erf(z), g.Abs(z), g.Sqrt(positive), g.Log(positive), g.Reciprocal(positive)]
    parts += [g.Div(z, positive), g.Max(z, g.Tanh(z)), g.Min(z, g.Cos(z)), g.Sub(g.Sin(z), positive)]
    return g.Concat(*parts, g.LeakyRelu(z, alpha=0.3), g.Elu(z, alpha=0.4), axis=1)


@pytest.mark.parametrize(
    "build",
    [
        imported_functions,
        lambda g: g.Add(g.Mul(g.dense("x", 6, 3), [1.0, -2, 3] * np.ones(3)), 5.0),
        lambda g: g.Softmax(g.dense("x", 6, 4)),
        lambda g: g.LogSoftmax(g.dense("x", 6, 4)),
        lambda g: g.Softmax(g.Reshape(g.dense("x", 6, 12), [0, 2, 3, 2]), axis=2),
        lambda g: g.LogSoftmax(g.Reshape(g.dense("x", 6, 6), [0, 2, 3]), axis=1),
        lambda g: g.Sigmoid(g.dense("x", 6, 1)),
        lambda g: g.ArgMax(g.dense("x", 6, 3), axis=1),
    ],
)
def test_imported_functions_and_links(sprintnn, rng, build):
    g = Graph(6)
    g.save(build(g))
    assert check_c("model.onnx", rng.normal(size=(20, 6)).astype(np.float32))[1].any()


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_imported_random_graph(sprintnn, seed):
    grown = RandomGraph(seed)
    grown.g.save(*grown.outputs)
    check_c("model.onnx", grown.rng.normal(size=(3, 2, 4, 3)).astype(np.float32))


def test_text_from_the_data_stays_in_a_comment(sprintnn, rng):
    texts = ["*/ #error out", "a\n#error out", "/* b", "c\\", "d??/", "*\\\n/ e", '"$name%n', "f\r\u202eg é"]
    frame = pd.DataFrame({f"n {text}.": rng.choice(texts, 200) for text in texts})
    frame.to_csv("rows.csv", index=False, quoting=csv.QUOTE_ALL)
    sprintnn("train", "rows.csv", "--hidden", 4, "-o", "model", *QUICK)
    sprintnn("convert", "model", "net.c")
    compiled("net.c")
    comment, code = Path("net.c").read_text("ascii").split("*/", 1)
    assert all(line.startswith(" *") for line in comment.strip().split("\n")[1:])
    assert comment.count(r"\x2a/ #error out") == len(texts) + 1
    assert not re.search("#error|[$]name", code)


def test_headers_of_several_models_serve_one_program_in_c_and_in_cpp(sprintnn, flowers):
    for name in ("first.h", "2nd one-é.H", "third.c"):
        sprintnn("convert", "model", name)
    row = ", ".join(f"{value}f" for value in flowers[0][0])
    Path("main.c").write_text(f"""
        #include <stdio.h>
        #include "first.h"
        #include "first.h"
        #include "2nd one-é.H"
        #include "third.c"
        int main(void) {{
          const float row[first_FEATURES] = {{{row}}};
          float a[first_OUTPUTS], b[3], c[3];
          first_predict(row, a);
          model_2nd_one____predict(row, b);
          third_predict(row, c);
          return printf("%.9g %.9g %.9g", (double)a[0], (double)b[1], (double)c[2]) < 0;
        }}\n""")
    for command in (["cc", *STRICT], ["c++", "-x", "c++", *STRICT[1:]]):
        run(*command, "main.c", "-lm")
        assert_close(np.array(run("./a.out").split(), float), expected_of("model", flowers[0][:1])[0][0])


def test_it_calls_nothing_but_mathematics(sprintnn, flowers):
    sprintnn("convert", "model", "net.c")
    run("cc", *STRICT, "-fno-stack-protector", "-c", "net.c")
    assert run("nm", "--just-symbols", "--extern-only", "net.o").split() == [
        "expf",
        "net_jacobian",
        "net_predict",
    ]


def test_a_model_too_large_for_a_stack_says_so(sprintnn, rng):
    g = Graph(1, 50, 50)
    g.save(g.GlobalAveragePool(g.Relu(g.conv("x", 1, 200))))
    assert "export it as .c" in sprintnn("convert", "model.onnx", "net.cu", status=1).stderr
    assert not Path("net.cu").exists()
    sprintnn("convert", "model.onnx", "net.c")
    assert "define net_STORAGE as static" in run("cc", "-E", "net.c", "-o", "net.i", status=1)


def write_cuda_models(sprintnn, rng):
    """Writes all that call_on_gpu.cu needs, and returns each model's rows and expected results."""
    models = {}

    def add(name, path, data, rows):
        sprintnn("convert", path, f"{name}.cu")
        models[name] = (rows, *expected_of(path, data))
        for part, values in zip(("rows", "outputs", "jacobians"), models[name], strict=True):
            values.astype(np.float32).tofile(f"{name}.{part}")

    add("table", "model", "new.csv", train_on_table(sprintnn, rng))
    every_activation = ",".join(f"skip(dense:3,{activation})" for activation in activations())
    for name, row, network in (
        ("blocks", (4,), BLOCKS),
        ("activations", (4,), every_activation),
        ("pictures", (3, 10, 9), CONVOLUTIONS),
        ("grid", (3,), "hashgrid:levels=3:log2=6:base=2:growth=2,dense:8,tanh"),
    ):
        x = rng.normal(size=(60, *row)).astype(np.float32)
        train_on(sprintnn, x, rng.integers(3, size=60), "--network", network)
        add(name, "model", x, x)
    g = Graph(6)
    g.save(g.LogSoftmax(g.dense(imported_functions(g), 48, 3)))
    x = rng.normal(size=(20, 6)).astype(np.float32)
    add("imported", "model.onnx", x, x)
    includes = "".join(f'#include "{name}.cu"\n' for name in models)
    Path("models.inc").write_text(
        f"{includes}#define MODELS(X) {' '.join(f'X({name})' for name in models)}\n"
    )
    return models


def test_the_device_functions(sprintnn, rng, device):
    """Without their one keyword they are C, so a CPU checks their arithmetic too."""
    if device == "cuda" and not shutil.which("nvcc"):
        skip_or_fail("no nvcc")
    models = write_cuda_models(sprintnn, rng)
    if device == "cuda":
        run("nvcc", "-arch=native", "-Werror=all-warnings", "-I.", Path(__file__).with_name("call_on_gpu.cu"))
        assert run("./a.out").count(" agrees") == len(models)
        return
    library = compiled("-O0", "-D__device__=", "-x", "c", "models.inc")
    for name, (rows, outputs, jacobians) in models.items():
        found = call(library, rows, outputs.shape[1], name)
        assert_close(found[0], outputs)
        assert_close(found[1], jacobians)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
def test_nvcc_compiles_the_device_functions(sprintnn, rng):
    train_on_table(sprintnn, rng)
    sprintnn("convert", "model", "net.cu")
    Path("kernel.cu").write_text(
        '#include "net.cu"\n__global__ void run(float* x) { net_jacobian(x, x + 4, x + 5); }\n'
    )
    run("nvcc", "-ptx", "-Werror=all-warnings", "kernel.cu")
    assert ".entry" in Path("kernel.ptx").read_text()
