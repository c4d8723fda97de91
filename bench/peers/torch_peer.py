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


def network(w: Workload) -> nn.Module:
    layers: list[nn.Module] = []
    for a, b in w.layers:
        layers += [nn.Linear(a, b), nn.ReLU()]
    return nn.Sequential(*layers[:-1]).to(DEVICE)


def inputs(w: Workload, rows: int) -> torch.Tensor:
    return torch.randn(rows, w.widths[0], device=DEVICE)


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


def measure(name: str, peer: str, *, graph: bool = False, bf16: bool = False, compiled: bool = False) -> None:
    w = find_workload(name)
    net = network(w)
    x = inputs(w, w.rows)
    y = (
        torch.randint(w.widths[-1], (w.rows,), device=DEVICE)
        if w.classify
        else torch.randn(w.rows, w.widths[-1], device=DEVICE)
    )
    rows = torch.randperm(w.rows, device=DEVICE)[: w.batch]
    probe = inputs(w, w.batch)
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

    for job, step in (("train", train), ("infer", infer)):
        report(peer, name, job, time_steps(captured(step) if graph else step, w.steps))


for name in sys.argv[2:]:
    measure(name, "torch-eager-fp32")
    if DEVICE == "cuda":
        measure(name, "torch-graph-fp32", graph=True)
        measure(name, "torch-compile-graph-bf16", graph=True, bf16=True, compiled=True)
