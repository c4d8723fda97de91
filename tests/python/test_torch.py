import copy
import io
import os
import subprocess
import sys

import numpy as np
import pytest
from gpu_required import skip_or_fail

import sprintnn

try:
    import torch
except ModuleNotFoundError:
    skip_or_fail("PyTorch is not installed")
nn = torch.nn

from sprintnn.torch import Network  # noqa: E402

PLAIN = "dense:48,tanh,dense:33,gelu"


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def plain_twin(inputs=7):
    return nn.Sequential(nn.Linear(inputs, 48), nn.Tanh(), nn.Linear(48, 33), nn.GELU(), nn.Linear(33, 3))


def residual_twin():
    block = Residual(nn.Linear(40, 24), nn.Tanh(), nn.Linear(24, 40))
    return nn.Sequential(nn.Linear(7, 40), nn.SiLU(), block, nn.Linear(40, 3))


def picture_twin():
    layers = [nn.Conv2d(2, 5, 3, padding=1), nn.Tanh(), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(60, 3)]
    return nn.Sequential(*layers)


def wide_twin():
    return nn.Sequential(nn.Linear(7, 1500), nn.Tanh(), nn.Linear(1500, 1500), nn.Tanh(), nn.Linear(1500, 3))


TWINS = {
    "plain": ((7,), PLAIN, plain_twin),
    "residual": ((7,), "dense:40,silu,residual(dense:24,tanh,dense:40)", residual_twin),
    "pictures": ((2, 6, 8), "conv:5:3:pad=1,tanh,avgpool:2", picture_twin),
    "wide": ((7,), "dense:1500,tanh,dense:1500,tanh", wide_twin),
}


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        skip_or_fail("no GPU")
    torch.manual_seed(0)
    return request.param


def with_weights_of(ours, twin):
    with torch.no_grad():
        for own, other in zip(ours.parameters(), twin.parameters(), strict=True):
            other.copy_(own)
    return twin


def passes(network, x, seed):
    x = x.clone().requires_grad_()
    y = network(x)
    return [y, *torch.autograd.grad(y, [x, *network.parameters()], seed.to(y.dtype))]


def assert_all_close(found, expected, tolerance):
    for one, other in zip(found, expected, strict=True):
        assert one.shape == other.shape
        assert (one - other).norm() <= tolerance * other.norm()


@pytest.mark.parametrize(
    ("kind", "rows"),
    [*(("plain", rows) for rows in (1, 17, 256, 70001)), ("residual", 300), ("pictures", 37), ("wide", 600)],
)
def test_outputs_and_gradients_match_torch_nn(place, kind, rows):
    shape, spec, make_twin = TWINS[kind]
    ours = Network(shape, spec, 3).to(place)
    twin = with_weights_of(ours, make_twin().to(place).double())
    x, seed = torch.randn(rows, *shape, device=place), torch.randn(rows, 3, device=place)
    expected = passes(twin, x.double(), seed)
    assert_all_close(passes(ours, x, seed), expected, 2e-5)
    by_parameters_alone = torch.autograd.grad(ours(x), list(ours.parameters()), seed)
    assert_all_close(by_parameters_alone, expected[2:], 2e-5)
    if place == "cuda":
        with torch.autocast("cuda", torch.bfloat16):
            rounded = passes(ours, x, seed)
        assert_all_close(rounded, expected, 0.02)
        assert (rounded[0] - expected[0]).norm() > 1e-4 * expected[0].norm()


def test_a_hash_grid_matches_grid_sample(place):
    ours = Network(2, "hashgrid:levels=1:base=9", 3).to(place)
    table, weight, bias = (p.detach().double().normal_().requires_grad_() for p in ours.parameters())
    with torch.no_grad():
        for own, other in zip(ours.parameters(), (table, weight, bias), strict=True):
            own.copy_(other)
    x, seed = 0.9 * torch.rand(300, 2, device=place), torch.randn(300, 3, device=place)
    points = x.double().requires_grad_()
    # A point lies half a cell further on than in a plain grid of 9 by 9 corners.
    shifted = (2 * points + 1 / 8 - 1)[None, None]
    features = nn.functional.grid_sample(table.T.view(1, 2, 9, 9), shifted, align_corners=True)
    y = features[0, :, 0].T @ weight.T + bias
    expected = [y, *torch.autograd.grad(y, [points, table, weight, bias], seed.double())]
    assert_all_close(passes(ours, x, seed), expected, 2e-5)


def eikonal_passes(network, x):
    x = x.clone().requires_grad_()
    y = network(x)
    (slopes,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
    loss = (slopes.norm(dim=1) - 1).square().sum() + y.square().sum()
    return [loss, *torch.autograd.grad(loss, [x, *network.parameters()])]


@pytest.mark.parametrize(("kind", "rows"), [("plain", 1), ("plain", 5001), ("residual", 300)])
def test_double_backward_matches_torch_nn(place, kind, rows):
    shape, spec, make_twin = TWINS[kind]
    ours = Network(shape, spec, 3).to(place)
    twin = with_weights_of(ours, make_twin().to(place).double())
    x = torch.randn(rows, *shape, device=place)
    assert_all_close(eikonal_passes(ours, x), eikonal_passes(twin, x.double()), 5e-5)


def test_double_backward_goes_through_a_smoothstep_grid(place):
    class Twin(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Parameter(torch.zeros(81, 2))
            self.layers = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 3))

        def forward(self, x):
            position = 8 * x + 0.5
            share = position.frac()
            high = share**2 * (3 - 2 * share)
            weights, (i, j) = (1 - high, high), position.long().T
            corners = [(a, b) for a in (0, 1) for b in (0, 1)]
            return self.layers(
                sum(
                    weights[a][:, :1] * weights[b][:, 1:] * self.table[i + a + 9 * (j + b)]
                    for a, b in corners
                )
            )

    ours = Network(2, "hashgrid:levels=1:base=9:blend=smoothstep,dense:8,tanh", 3).to(place)
    nn.init.normal_(next(ours.parameters()), std=0.3)
    twin = with_weights_of(ours, Twin().to(place).double())
    x = 0.9 * torch.rand(300, 2, device=place)
    assert_all_close(eikonal_passes(ours, x), eikonal_passes(twin, x.double()), 5e-5)


def test_it_takes_any_leading_axes_and_strides(place):
    ours = Network(6, PLAIN, 3).to(place)
    twin = with_weights_of(ours, plain_twin(6).to(place))
    values = torch.randn(241, device=place)
    for x in (values[1:].view(4, 10, 6), values[:240].view(6, 40).T, values[:6], values[:0].view(0, 6)):
        assert_all_close([ours(x)], [twin(x)], 2e-5)
        gradients = [torch.autograd.grad(net(x).sum(), list(net.parameters())) for net in (ours, twin)]
        assert_all_close(*gradients, 2e-5)


def test_the_backward_pass_uses_the_dropout_masks_of_the_forward_pass(place):
    network = Network(5, "dense:200,dropout:0.5", 1).to(place)
    x = torch.randn(300, 5, device=place)
    last = network.layers["1"]
    first, second = network(x), network(x)
    assert not torch.equal(first, second)
    # The outputs are linear in the last weights, so their gradient gives them back under the same masks.
    by_weights, by_bias = torch.autograd.grad(first.sum(), [last.weight, last.bias])
    total = (by_weights * last.weight).sum() + (by_bias * last.bias).sum()
    assert total.item() == pytest.approx(first.sum().item(), abs=1e-5 * first.abs().sum().item())
    network.eval()
    assert torch.equal(network(x), network(x))


def test_a_gradient_that_overflows_leaves_the_next_one_right(place):
    network = Network(7, PLAIN, 3).to(place)
    x, seed = torch.randn(20, 7, device=place), torch.randn(20, 3, device=place)
    y = network(x)
    gradients = [
        torch.autograd.grad(y, list(network.parameters()), factor * seed, retain_graph=True)
        for factor in (1, torch.inf, 1)
    ]
    assert not gradients[1][0].isfinite().any()
    assert_all_close(gradients[2], gradients[0], 0)


def test_torch_compile_takes_it_whole(place):
    network = Network(7, PLAIN, 3).to(place)
    compiled = torch.compile(network, fullgraph=True, backend="aot_eager" if place == "cpu" else "inductor")
    for rows in (20, 33, 50):
        x, seed = torch.randn(rows, 7, device=place), torch.randn(rows, 3, device=place)
        assert_all_close(passes(compiled, x, seed), passes(network, x, seed), 0)


@pytest.mark.parametrize("place", ["cuda"], indirect=True)
@pytest.mark.parametrize(
    ("kind", "rows"), [("plain", 256), ("plain", 70001), ("pictures", 37), ("wide", 600)]
)
def test_a_cuda_graph_replays_whole_steps(place, kind, rows):
    shape, spec, _ = TWINS[kind]
    captured = Network(shape, spec, 3).cuda()
    eager = copy.deepcopy(captured)
    x = torch.randn(rows, *shape, device="cuda")

    def step(network):
        gradients = torch.autograd.grad(network(x).square().mean(), list(network.parameters()))
        with torch.no_grad():
            torch._foreach_add_(list(network.parameters()), gradients, alpha=-0.01)

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step(captured)
    torch.cuda.synchronize()
    step(eager)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(captured)
    for _ in range(3):
        x.normal_()
        graph.replay()
        captured(x[:-1])
        step(eager)
    assert_all_close(list(captured.parameters()), list(eager.parameters()), 0)


def test_copies_have_their_own_weights_and_kernels():
    network = Network(7, PLAIN, 3)
    x = torch.randn(5, 7)
    expected = network(x)
    file = io.BytesIO()
    torch.save(network, file)
    file.seek(0)
    fresh = Network(7, PLAIN, 3)
    fresh.load_state_dict(network.state_dict())
    copies = [copy.deepcopy(network), torch.load(file, weights_only=False), fresh]
    del network
    assert all(torch.equal(other(x), expected) for other in copies)
    expected.sum().backward()


def test_a_trained_layer_becomes_a_model(tmp_path):
    torch.manual_seed(0)
    network = Network(2, "dense:32,relu", 2)
    x = torch.randn(400, 2)
    y = (x[:, 0] * x[:, 1] > 0).long()
    adam = torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(150):
        adam.zero_grad()
        nn.functional.cross_entropy(network(x), y).backward()
        adam.step()
    np.testing.assert_allclose(network.to_model().predict(x), network(x).detach(), atol=1e-4)
    network.to_model(classes=["no", "yes"]).save(tmp_path / "model")
    assert np.mean(sprintnn.load(tmp_path / "model").predict(x) == np.array(["no", "yes"])[y]) > 0.95


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_becomes_a_layer_in_the_datas_units():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(200, 4)) * [1, 10, 100, 0] + [0, 5, -300, 2]).astype(np.float32)
    y = 50 + 3 * x[:, 0]
    for loss in ("squared_error", "poisson"):
        model = sprintnn.MLPRegressor((9,), max_iter=5, loss=loss).fit(x, y).model_
        layer = Network.from_model(model)
        np.testing.assert_allclose(layer(torch.tensor(x)).detach()[:, 0], model.predict(x), rtol=1e-5)
        np.testing.assert_array_equal(layer.to_model().predict(x), model.predict(x))
    model = sprintnn.MLPClassifier((9,), max_iter=5).fit(x, np.arange(200) % 3).model_
    scores = Network.from_model(model)(torch.tensor(x)).detach()
    np.testing.assert_allclose(scores.softmax(1), model.predict_proba(x), atol=1e-5)
    with pytest.raises(sprintnn.DataError, match="ensemble"):
        Network.from_model(sprintnn.MLPRegressor((9,), max_iter=2, members=2).fit(x, y).model_)


def test_mistakes_are_named():
    network = Network(7, PLAIN, 3)
    with pytest.raises(sprintnn.DataError, match=r"\(7, 5\), and must end in \(7,\)"):
        network(torch.zeros(7, 5))
    with pytest.raises(sprintnn.DataError, match="float32"):
        network(torch.zeros(2, 7, dtype=torch.float64))
    with pytest.raises(sprintnn.OptionError, match="dence"):
        Network(7, "dence:5", 3)
    with pytest.raises(sprintnn.OptionError, match="outputs a count"):
        Network(7, PLAIN, 0)
    with pytest.raises(sprintnn.OptionError, match="3 different labels"):
        network.to_model(classes=["a", "b", "a"])
    x = torch.randn(4, 7, requires_grad=True)
    (slopes,) = torch.autograd.grad(network(x).sum(), x, create_graph=True)
    (curvatures,) = torch.autograd.grad(slopes.sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="third derivatives"):
        curvatures.square().sum().backward()
    by_parameters = torch.autograd.grad(network(x).sum(), list(network.parameters()), create_graph=True)
    with pytest.raises(NotImplementedError, match="by its parameters"):
        by_parameters[0].square().sum().backward()


def test_importing_sprintnn_leaves_torch_alone():
    code = "import sys, sprintnn; sys.exit('torch' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", code], check=True, env={**os.environ, "PYTHONPATH": ":".join(sys.path)}
    )
