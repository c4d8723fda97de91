"""Compares the sectors per request that we predict for our gathers with Nsight Compute's counters.

    cmake --build build --target bench_sectors
    python bench/sectors.py build/bench_sectors

It needs a GPU and `ncu`, and fails if a prediction is off by more than 5%.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from pathlib import Path

REQUESTS = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"
SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
TOLERANCE = 0.05


def profile(program: Path) -> tuple[str, list[dict[str, str]]]:
    """Returns the program's output, and a row for each launch and counter."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "counters.csv")
        options = ["--clock-control", "none", "--csv", "--log-file", str(log)]
        command = ["ncu", *options, "--metrics", f"{REQUESTS},{SECTORS}", str(program.resolve())]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        lines = log.read_text().splitlines() if log.exists() else []
    if done.returncode != 0:
        sys.exit("\n".join(["ncu failed:", *lines]))
    return done.stdout, list(csv.DictReader(line for line in lines if line.startswith('"')))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=Path)
    output, counters = profile(parser.parse_args().program)
    predictions = [line.split("\t")[1:] for line in output.splitlines() if line.startswith("predicted")]

    def counted(metric: str) -> list[int]:
        return [int(row["Metric Value"].replace(",", "")) for row in counters if row["Metric Name"] == metric]

    print("| Gather | Requests, predicted | Counted | Sectors a request, predicted | Counted | Error |")
    print("|---|---|---|---|---|---|")
    errors = []
    for (name, requests, sectors), real_requests, real_sectors in zip(
        predictions, counted(REQUESTS), counted(SECTORS), strict=True
    ):
        ours, real = int(sectors) / int(requests), real_sectors / real_requests
        errors.append(abs(ours / real - 1))
        print(
            f"| {name} | {int(requests):,} | {real_requests:,} | {ours:.3f} | {real:.3f} | {errors[-1]:.1%} |"
        )
    if not errors or max(errors) > TOLERANCE:
        sys.exit(f"not every prediction is within {TOLERANCE:.0%}")


if __name__ == "__main__":
    main()
