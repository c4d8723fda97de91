"""Times a training step in PyTorch, with our layer and with torch.nn, on a GPU in bf16.

    PYTHONPATH=build/python python bench/torch_layer.py [WORKLOAD...]

Both use PyTorch's loss and fused Adam, are compiled, and replay a CUDA graph.
Prints workload,network,microseconds.
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import nn

from sprintnn.torch import Network

# The widths, the batch, and the rows from which a classifier's batch is gathered.
WORKLOADS = {"table": ((64, 128, 128, 10), 256, 65536), "field64": ((32, 64, 64, 64, 16), 262144, 0)}


def step_of(network: nn.Module, widths: tuple[int, ...], batch: int, rows: int) -> Callable[[], torch.Tensor]:
    x = torch.randn(rows or batch, widths[0], device="cuda")
    y = x[:, : widths[-1]].argmax(1) if rows else x[:, : widths[-1]].sin()
    chosen = torch.randperm(len(x), device="cuda")[:batch]
    adam = torch.optim.Adam(network.parameters(), 1e-4, fused=True, capturable=True)

    @torch.compile
    def loss() -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            outputs = network(x[chosen] if rows else x).float()
        return nn.functional.cross_entropy(outputs, y[chosen]) if rows else nn.functional.mse_loss(outputs, y)

    def step() -> torch.Tensor:
        adam.zero_grad()
        value = loss()
        value.backward()
        adam.step()
        return value.detach()

    return step


def microseconds(step: Callable[[], torch.Tensor]) -> float:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        first_loss = max(step().item() for _ in range(3))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()
    times = []
    for _ in range(6):
        start = time.perf_counter()
        for _ in range(300):
            graph.replay()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / 300 * 1e6)
    if not loss.item() < 0.9 * first_loss:
        sys.exit("the loss did not fall")
    return statistics.median(times[1:])


def main() -> None:
    for name in sys.argv[1:] or WORKLOADS:
        widths, batch, rows = WORKLOADS[name]
        layers = [
            part for pair in zip(widths, widths[1:], strict=False) for part in (nn.Linear(*pair), nn.ReLU())
        ]
        spec = ",".join(f"dense:{width},relu" for width in widths[1:-1])
        networks = {"torch.nn": nn.Sequential(*layers[:-1]), "sprintnn": Network(widths[0], spec, widths[-1])}
        for label, network in networks.items():
            torch.compiler.reset()
            print(
                f"{name},{label},{microseconds(step_of(network.cuda(), widths, batch, rows)):.1f}", flush=True
            )


if __name__ == "__main__":
    main()
