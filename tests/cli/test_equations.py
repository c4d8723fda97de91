"""`pde`, on problems whose solutions are known."""

import json
from pathlib import Path

import numpy as np
import pytest
from c_models import check_c
from exports import check_export

from sprintnn import DataError, load, solve_pde

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "equations").glob("*.toml"))
assert EXAMPLES
SMALL = "dense:10,tanh,dense:10,tanh"
POINTS = np.random.default_rng(0).uniform(size=(200, 2)).astype(np.float32)
DECAY = """inputs = { t = [0, 2] }
outputs = ["u"]
constants = { half = 0.5, k = "2*half" }
equations = ["u_t = -k*u"]
conditions = [{ where = "t = 0", holds = "u = 1" }]
network = "dense:6,tanh"
"""


def solved(iterations=60, **problem):
    return solve_pde({"outputs": ["u"], "network": SMALL} | problem, iterations=iterations, threads=1)


def error_of(model, points, exact):
    return np.linalg.norm(model.predict(np.float32(points)) - exact) / np.linalg.norm(exact)


def test_the_command_solves_and_its_model_predicts(sprintnn, device):
    Path("decay.toml").write_text(DECAY)
    result = sprintnn.json("pde", "decay.toml", "-o", "model", "--iterations", 150, "--device", device)
    assert result["device"].startswith(device)
    assert result["converged"]
    assert result["residual"] < 1e-5
    assert result["unknowns"] == {}
    Path("times.csv").write_text("t\n0.5\n2\n")
    header, *values = sprintnn("predict", "model", "times.csv").stdout.split()
    assert header == "u"
    assert np.allclose(np.float64(values), np.exp([-0.5, -2]), atol=1e-5)


def test_a_file_from_windows_and_any_number_of_threads_give_the_same_bits(sprintnn):
    Path("a.toml").write_text(DECAY)
    Path("b.toml").write_bytes(b"\xef\xbb\xbf" + DECAY.replace("\n", "\r\n").encode())
    for name, threads in (("a", 1), ("b", 2)):
        sprintnn("pde", f"{name}.toml", "-o", name, "--iterations", 3, "--threads", threads)
    assert Path("a").read_bytes() == Path("b").read_bytes()


@pytest.mark.parametrize(("length", "low", "rise"), [(1, 0, 1), (2e-3, 300, 50), (5e3, 0, 1e-7)])
def test_the_units_do_not_matter(length, low, rise):
    model = solved(
        inputs={"y": [0, "L"], "x": [0, "2*L"]},
        constants={"L": length, "low": low, "rise": rise},
        equations="u_xx + u_yy = -1.25*rise*(pi/L)^2*sin(pi*y/L)*sin(pi*x/(2*L))",
        conditions={"where": "boundary", "holds": "u = low"},
    )
    assert model.feature_names == ["y", "x"]
    exact = low + rise * np.sin(np.pi * POINTS).prod(1)
    assert np.abs(model.predict(POINTS * np.float32([length, 2 * length])) - exact).max() < 3e-4 * rise


def test_a_cut_domain_has_its_edge_and_the_faces_without_a_condition_for_a_boundary():
    model = solved(
        inputs={"x": [0, 1], "y": [0, 1]},
        inside="x^2 + y^2 < 1 and x > 0",
        equations="u_xx + u_yy = -4",
        conditions=[
            {"where": "boundary", "holds": "u = 0"},
            {"where": "x = 0", "holds": "u_x = 0"},
            {"where": "y = 0", "holds": "u_y = 0"},
        ],
    )
    points = POINTS[(POINTS**2).sum(1) < 1]
    assert error_of(model, points, 1 - (points**2).sum(1)) < 1e-4


def test_the_boundary_leaves_out_time():
    model = solved(
        inputs={"x": [0, 1], "t": [0, 1]},
        equations="u_t = u_xx / pi^2",
        conditions=[{"where": "boundary", "holds": "u = 0"}, {"where": "t = 0", "holds": "u = sin(pi*x)"}],
    )
    assert model.notes == ["In condition 1, the boundary is x = 0, x = 1"]
    assert error_of(model, POINTS, np.sin(np.pi * POINTS[:, 0]) * np.exp(-POINTS[:, 1])) < 1e-4


def test_growth_that_a_plain_fit_would_lose_is_followed_through_time():
    model = solved(
        iterations=600,
        inputs={"t": [0, 12]},
        form={"u": "1000*net"},
        equations="u_t = u*(1 - u/1000)",
        conditions={"where": "t = 0", "holds": "u = 5"},
    )
    assert "marches through time" in model.notes[0]
    times = 12 * POINTS[:, :1]
    assert error_of(model, times, 1000 / (1 + 199 * np.exp(-times[:, 0]))) < 1e-3


def test_a_system_and_a_fourth_derivative():
    x = POINTS[:, :1]
    model = solved(
        iterations=200,
        inputs={"θ": [0, 1]},
        outputs=["w", "moment"],
        equations=["w_θθθθ = 24", "moment = w_θ_θ"],
        conditions={"where": "boundary", "holds": "w = 0 and w_θ = 0"},
    )
    assert error_of(model, x, np.c_[x**2 * (1 - x) ** 2, 2 - 12 * x + 12 * x**2]) < 1e-4


def test_periodic_inputs_and_a_form_are_part_of_the_model(sprintnn):
    model = solved(
        inputs={"x": [0, "2*pi"], "t": [0, 1]},
        periodic="x",
        form={"u": "sin(x) + if(t > -1, t, 0)*net / (2 - 1/(1 + t^2))"},
        equations="u_t + u_x = 0",
    )
    points = POINTS * np.float32([2 * np.pi, 1])
    assert error_of(model, points, np.sin(points[:, 0] - points[:, 1])) < 1e-4
    assert np.allclose(model.gradients(points).reshape(-1, 2).sum(1), 0, atol=1e-3)
    assert np.allclose(model.predict(points * [1, 0]), np.sin(points[:, 0]), atol=1e-6)
    model.save("model")
    assert np.array_equal(load("model").predict(points), model.predict(points))
    np.save("points.npy", points)
    check_c("model", points)
    check_export(sprintnn, "points.npy", lambda _: points)


def test_an_unknown_is_found_from_data_beside_the_problem(sprintnn):
    Path("study").mkdir()
    Path("study/decay.toml").write_text(
        DECAY.replace('constants = { half = 0.5, k = "2*half" }', 'unknowns = { k = 5 }\ndata = "seen.csv"')
    )
    rows = [f"{np.exp(-0.7 * t):.7f};rod;{t}".replace(".", ",") for t in (0.5, 1.0, 1.5, 2.0)]
    Path("study/seen.csv").write_text("\n".join(["U;sample;t", *rows, ";rod;1"]))
    done = sprintnn("pde", "study/decay.toml", "-o", "model", "--iterations", 60, "--json")
    assert "1 row" in done.stderr
    assert json.loads(done.stdout)["unknowns"]["k"] == pytest.approx(0.7, rel=1e-4)
    for text, message in [
        ("t,v\n1,2\n", "must name every input"),
        ("t,u\n1,2\n3,1\n", "row 2: t = 3 lies outside [0, 2]"),
        ("t,u\n1,2\n1,warm\n", "'warm'"),
    ]:
        Path("study/seen.csv").write_text(text)
        assert message in sprintnn("pde", "study/decay.toml", "-o", "model", status=1).stderr


def test_a_column_is_not_taken_for_a_variable_that_differs_only_in_case(sprintnn):
    Path("cooling.toml").write_text(
        'inputs = { time = [0, 1] }\noutputs = ["Time"]\nequations = ["Time_time = k"]\n'
        'unknowns = { k = 1 }\ndata = "seen.csv"\n'
    )
    Path("seen.csv").write_text("Time,TIME\n1,0\n2.5,0.5\n4,1\n")
    result = sprintnn.json("pde", "cooling.toml", "-o", "model", "--iterations", 30)
    assert result["unknowns"]["k"] == pytest.approx(3, rel=1e-2)


@pytest.mark.parametrize("activation", ["max(z, 1)", "abs(z + 7.3)", "max(z - 2, 0)^2"])
def test_an_activation_with_a_kink_anywhere_is_refused_under_a_second_derivative(activation):
    with pytest.raises(DataError, match="no continuous second derivative"):
        solved(inputs={"x": [0, 1]}, equations="u_xx = 1", periodic="x", network=f"dense:4,{activation}")


def test_it_says_when_it_has_not_converged_and_its_report_keeps_text_as_text(sprintnn):
    Path("<b>.toml").write_text(
        DECAY.replace('"u = 1" }', '"u = 1" }, { where = "0<t<=1", holds = "u = 3" }')
    )
    done = sprintnn("pde", "<b>.toml", "-o", "model", "--iterations", 5, "--report", "a.html", "-q", "--json")
    assert "Not converged" in done.stderr
    assert not json.loads(done.stdout)["converged"]
    page = Path("a.html").read_text()
    assert "Not converged" in page
    assert "0&#60;t&#60;=1" in page
    assert "<b>" not in page
    assert page.count("<svg") == 3
    with pytest.warns(RuntimeWarning, match="Not converged"):
        solve_pde("<b>.toml", iterations=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-k*u", "-k*v", "equation 1: at character 10, 'v', the name 'v' is unknown"),
        ("u_t =", "u_ttttt =", "a derivative up to the fourth"),
        ("u_t =", "u_t <", "two sides are equal"),
        ("u = 1", "t = 1", "condition 1: it names no output"),
        ("t = 0", "t = 3", "t = 3 lies outside [0, 2]"),
        ("t = 0", "t = 0 or t = 2", "a condition of its own"),
        ("t = 0", "t = 0 and t = 2", "two values at once"),
        ("t = 0", "t > 5", "condition 1: no point of the domain"),
        ("t = 0", "boundary", "condition 1: no point of the domain"),
        ("conditions =", "condition =", "line 5: 'condition' is no key"),
        ("conditions =", "#", "many solutions"),
        ("[0, 2]", "[2, 0]", "the lower first"),
        ("[0, 2]", "[0; 2]", "line 1, character"),
        ("2*half", "2*later", "line 3: in 'k', at character 3"),
        ("half = 0.5", "half = 0.5, u_t = 1", "also the name of a derivative"),
        ('["u"]', '["u", "v"]', "'v': no equation or condition names it"),
        ('["u"]', '["u", "t"]', "the name of two things"),
        ("dense:6,tanh", 'dense:6,tanh"\nform = { u = "1 + t" }\n#', "nothing to learn"),
        ("dense:6,tanh", "dense:200,tanh,dense:200,tanh", "the limit is 20000"),
        ("dense:6,tanh", "dense:6,tanx", "decay.toml, 'network'"),
        ("-k*u", "log(u - 100)", "has no finite value at t = "),
    ],
)
def test_a_mistake_names_its_place(sprintnn, old, new, message):
    Path("decay.toml").write_text(DECAY.replace(old, new))
    assert message in sprintnn("pde", "decay.toml", "-o", "model", status=1).stderr
    assert not Path("model").exists()


def test_a_mistake_in_a_dict_names_its_key():
    with pytest.raises(DataError, match="the problem, 'inputs': give the two ends"):
        solved(inputs={"x": 1})
    with pytest.raises(DataError, match="relu has no continuous second derivative"):
        solved(inputs={"x": [0, 1]}, equations="u_xx = 1", periodic="x", network="dense:4,relu")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_starts(sprintnn, example):
    result = sprintnn.json("pde", example, "-o", "model", "--time", 0.05, "--report", "a.html")
    assert np.isfinite(result["residual"])
    assert "The solution" in Path("a.html").read_text()
