"""Times sprintnn and its peers in one run, and rewrites one table of docs/performance.md.

    python bench/compare.py --device cuda --table gpu

The peers need the packages of bench/requirements.txt.
"""

import argparse
import csv
import math
import os
import re
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent / "peers"))
from workloads import find_workload

ROOT = Path(__file__).resolve().parent.parent
SMALL = ["table", "recipe", "mnist"]
LARGE = ["field64", "field128", "wide", "digits", "colour", "table-x128", "recipe-x32"]
H100_GFLOPS = {"bf16": 790e3, "fp32": 52e3}
H100_BYTES_PER_MICROSECOND = 3e6

Times = dict[tuple[str, str], dict[str, float]]  # (workload, job) -> peer -> microseconds


def commands(arguments: argparse.Namespace) -> list[list[str]]:
    peers = {
        "jax": ["jax_peer.py"],
        "torch": ["torch_peer.py", arguments.device],
        "cpu": ["cpu_peer.py"],
    }
    chosen = arguments.peers or (list(peers) if arguments.device == "cpu" else ["jax", "torch"])
    ours = [arguments.sprintnn, "bench", "networks", "--quiet", "--device", arguments.device]
    return [ours, *([sys.executable, *peers[name]] for name in chosen)]


def measure(arguments: argparse.Namespace) -> list[str]:
    workloads = arguments.workloads or (SMALL if arguments.device == "cpu" else SMALL + LARGE)
    lines: list[str] = []
    for _ in range(arguments.rounds):
        for command in commands(arguments):
            # Of the peers, only JAX trains members together.
            alone = command[1] in ("torch_peer.py", "cpu_peer.py")
            output = subprocess.run(
                [*command, *(name for name in workloads if not alone or find_workload(name).members == 1)],
                cwd=ROOT / "bench" / "peers",
                env={**os.environ, "JAX_PLATFORMS": arguments.device},
                stdout=subprocess.PIPE,
                text=True,
                check=True,
            ).stdout
            print(output, end="", file=sys.stderr, flush=True)
            lines += output.splitlines()
    return lines


def best_of_rounds(lines: list[str]) -> Times:
    times: Times = {}
    for peer, workload, job, text in csv.reader(lines):
        by_peer = times.setdefault((workload, job), {})
        by_peer[peer] = min(float(text), by_peer.get(peer, float("inf")))
    return times


def figure(microseconds: float) -> str:
    if microseconds < 1:
        return f"{microseconds:.2f}"
    return f"{microseconds:.1f}" if microseconds < 100 else f"{microseconds:,.0f}"


def floor(name: str, job: str, gflops: float) -> float:
    """Microseconds for the products at the peak rate, or for the rows' bytes at the H100's if longer."""
    w = find_workload(name)
    rows = w.members * (w.batch if job == "train" else w.prediction_batch)
    each = 3 * sum(w.multiply_adds) - w.multiply_adds[0] if job == "train" else sum(w.multiply_adds)
    moved = 4 * rows * (math.prod(w.row) + w.widths[-1])
    return max(2 * rows * each / gflops / 1e3, moved / H100_BYTES_PER_MICROSECOND)


def table(times: Times, cpu_gflops: float | None) -> str:
    """Our bf16 meets the best peer of any precision, and our fp32 the best that is true float32."""
    rows = ["| Job | Workload | Precision | sprintnn, µs | Best peer | Its µs | Ratio | Floor, µs |"]
    rows.append("|---" * 8 + "|")
    for wanted, label in (("train", "train"), ("infer", "predict")):
        for precision in ("bf16", "fp32"):
            for (workload, job), by_peer in times.items():
                ours = by_peer.get(f"sprintnn-{precision}")
                if job != wanted or ours is None:
                    continue
                theirs, peer = min(
                    (time, name)
                    for name, time in by_peer.items()
                    if not name.startswith("sprintnn") and (precision == "bf16" or "bf16" not in name)
                )
                cells = [label, f"`{workload}`", precision, figure(ours), peer, figure(theirs)]
                least = floor(workload, job, cpu_gflops or H100_GFLOPS[precision])
                rows.append(f"| {' | '.join(cells)} | {theirs / ours:.2f}× | {figure(least)} |")
    return "\n".join(rows)


def rewrite(name: str, text: str) -> None:
    page = ROOT / "docs" / "performance.md"
    pattern = rf"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)"
    updated, found = re.subn(pattern, rf"\g<1>{text}\n\g<2>", page.read_text(), count=1, flags=re.DOTALL)
    if not found:
        sys.exit(f"{page} has no table marked <!-- {name} -->")
    page.write_text(updated)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    parser.add_argument("--peers", nargs="+", choices=["jax", "torch", "cpu"])
    parser.add_argument("--rounds", type=int, default=1, help="on a noisy machine: keep each one's best")
    parser.add_argument("--table", help="the table of docs/performance.md to rewrite")
    parser.add_argument("--sprintnn", type=os.path.abspath, default=str(ROOT / "build" / "sprintnn"))
    parser.add_argument("--gflops", type=float, help="the CPU's peak in float32, for the floors")
    arguments = parser.parse_args()
    if (arguments.device == "cpu") != (arguments.gflops is not None):
        parser.error("--gflops goes with --device cpu, which needs it")
    text = table(best_of_rounds(measure(arguments)), arguments.gflops)
    print(text)
    if arguments.table:
        rewrite(arguments.table, text)


if __name__ == "__main__":
    main()
