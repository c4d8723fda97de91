"""PyTorch on the standard workloads: as most people write it, and tuned as far as it goes.

usage: torch_peer.py cuda|cpu WORKLOAD...   prints CSV: peer,workload,job,microseconds
"""

import sys
from collections.abc import Callable

import torch
from torch import nn
from workloads import Workload, find_workload, median_us, report

DEVICE = sys.argv[1]
Step = Callable[[], object]


class ScaledTanh(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return 1.7159 * torch.tanh(x * (2 / 3))


def network(w: Workload) -> nn.Module:
    activation = ScaledTanh if w.scaled_tanh else nn.ReLU
    layers: list[nn.Module] = []
    for c in w.convolutions:
        layers += [nn.Conv2d(c.inputs, c.outputs, c.kernel, c.stride, c.padding), activation()]
        if c.pool > 1:
            layers.append((nn.AvgPool2d if c.average else nn.MaxPool2d)(c.pool))
    if w.convolutions:
        layers.append(nn.Flatten())
    for a, b in w.layers:
        layers += [nn.Linear(a, b), activation()]
    return nn.Sequential(*(layers if w.scaled_tanh else layers[:-1])).to(DEVICE)


def inputs(w: Workload, rows: int) -> torch.Tensor:
    return torch.randn(rows, *w.row, device=DEVICE)


def captured(step: Step) -> Step:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay: Step = graph.replay
    return replay


def time_steps(step: Step, count: int) -> float:
    def block() -> None:
        for _ in range(count):
            step()
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    return median_us(block, count)


def measure(
    name: str,
    peer: str,
    *,
    graph: bool = False,
    bf16: bool = False,
    compiled: bool = False,
    channels_last: bool = False,
) -> None:
    w = find_workload(name)
    net = network(w)
    if channels_last:
        net = net.to(memory_format=torch.channels_last)
    x = inputs(w, w.rows)
    y = (
        torch.randint(w.widths[-1], (w.rows,), device=DEVICE)
        if w.classify
        else torch.randn(w.rows, w.widths[-1], device=DEVICE)
    )
    rows = torch.randperm(w.rows, device=DEVICE)[: w.batch]
    probe = inputs(w, w.prediction_batch)
    adam = torch.optim.Adam(net.parameters(), 1e-4, fused=True, capturable=graph)
    criterion = nn.functional.cross_entropy if w.classify else nn.functional.mse_loss

    def forward(batch: torch.Tensor) -> torch.Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=bf16, cache_enabled=False):
            return net(batch).float()

    def loss() -> torch.Tensor:
        return criterion(forward(x[rows]), y[rows]) if w.shuffled else criterion(forward(x), y)

    torch.compiler.reset()
    run_loss = torch.compile(loss) if compiled else loss
    run_forward = torch.compile(forward) if compiled else forward

    def train() -> None:
        adam.zero_grad()
        run_loss().backward()
        adam.step()

    @torch.no_grad()
    def infer() -> None:
        run_forward(probe)

    for job, step, count in (("train", train, w.steps), ("infer", infer, w.prediction_calls)):
        report(peer, name, job, time_steps(captured(step) if graph else step, count))


torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
for name in sys.argv[2:]:
    measure(name, "torch-eager-fp32")
    if find_workload(name).convolutions:
        measure(name, "torch-channels-last-fp32", graph=DEVICE == "cuda", channels_last=True)
    if DEVICE == "cuda":
        measure(name, "torch-graph-fp32", graph=True)
        measure(name, "torch-compile-graph-bf16", graph=True, bf16=True, compiled=True)
