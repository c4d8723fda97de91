"""Every case of the ONNX standard's own tests that is accepted is right."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

CASES = Path("/usr/share/libonnx-testdata/data")
MANUAL = Path(__file__).parents[2] / "docs" / "onnx.md"
# We accept this many cases of libonnx-testdata 1.12. Later versions only add cases.
ACCEPTED = 309


def listed_operators():
    table = MANUAL.read_text().split("## Operators")[1].split("\n## ")[0]
    return {name for row in table.splitlines() if row.startswith("|") for name in re.findall(r"`(\w+)`", row)}


def unsupported_operators(sprintnn, models):
    """Asks about all at once, which spares a run for each case that uses one."""
    kinds = {(node.op_type, node.domain) for model in models for node in model.graph.node}
    nodes = [helper.make_node(name, [], ["y"], domain=domain) for name, domain in kinds]
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "all", [], [onnx.ValueInfoProto(name="y")])), "model.onnx"
    )
    return set(re.findall(r"(\w+)'(?:,|;| and)", sprintnn("inspect", "model.onnx", status=1).stderr))


def prepare(case, model):
    """Writes the model, with its inputs after the first as constants. Gives the first, and the outputs."""
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in stored]
    if not inputs or not all(value.type.HasField("tensor_type") for value in [*inputs, *model.graph.output]):
        return None
    data = case / "test_data_set_0"
    tensors = [onnx.load_tensor(data / f"input_{i}.pb") for i in range(len(inputs))]
    for value, tensor in zip(inputs[1:], tensors[1:], strict=True):
        tensor.name = value.name
        model.graph.initializer.append(tensor)
    onnx.save(model, "model.onnx")
    return [tensors[0], *(onnx.load_tensor(data / f"output_{i}.pb") for i in range(len(model.graph.output)))]


@pytest.mark.skipif(not CASES.exists(), reason="libonnx-testdata is not installed")
def test_accepted_cases_are_right(sprintnn):
    models = {path.parent: onnx.load(path) for path in sorted(CASES.glob("*/*/model.onnx"))}
    unsupported = unsupported_operators(sprintnn, models.values())
    listed = listed_operators()
    assert not listed & unsupported
    accepted, wrong = [], []
    for case, model in models.items():
        used = {node.op_type for node in model.graph.node}
        if used & unsupported or (prepared := prepare(case, model)) is None:
            continue
        assert used <= listed, "the manual must list every operator"
        x, *outputs = map(numpy_helper.to_array, prepared)
        np.save("x.npy", x)
        scores = [] if "ArgMax" in used else ["--scores"]
        command = [
            "predict",
            "model.onnx",
            "x.npy",
            *scores,
            "-o",
            "y.npy",
            "--device",
            "cpu",
            "--threads",
            "1",
        ]
        status = subprocess.run([sprintnn.path, *command], capture_output=True).returncode
        assert status in (0, 1), case.name
        if status == 1:
            continue
        found = np.load("y.npy").ravel()
        expected = np.hstack([output.reshape(len(x), -1) for output in outputs])
        accepted.append(case.name)
        if found.size != expected.size or not np.allclose(found, expected.ravel(), rtol=1e-4, atol=1e-5):
            wrong.append(case.name)
    print(f"{len(accepted)} of {len(models)} accepted: {' '.join(accepted)}")
    assert not wrong
    assert len(accepted) >= ACCEPTED
