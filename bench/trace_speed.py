"""Times `sprintnn divergence` on synthetic traces, beside `wc -l` or `gzip -t` on the same file."""

import argparse
import gzip
import json
import math
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

BASE = 0x7F0000000000
HEADER = "-kernel name = synthetic\n-accelsim tracer version = 3\n"
LINES = 50_000


def gathered(rng: random.Random) -> list[int]:
    return [BASE + 4 * rng.randrange(4096) for _ in range(32)]


def strided_load(rng: random.Random, pc: int) -> str:
    return f"{pc:04x} ffffffff 1 R0 LDG.E 1 R4 4 1 {BASE + 4 * rng.randrange(10**6):#x} 4 \n"


def gathered_load(rng: random.Random, pc: int) -> str:
    addresses = gathered(rng)
    steps = " ".join(str(addresses[lane] - addresses[lane - 1]) for lane in range(1, 32))
    return f"{pc:04x} ffffffff 1 R0 LDG.E 1 R4 4 2 {addresses[0]:#x} {steps} \n"


def mixed_instruction(rng: random.Random, pc: int) -> str:
    """One instruction in five is a load, and half of those are gathers."""
    if kind := {0: strided_load, 5: gathered_load}.get(pc // 16 % 10):
        return kind(rng, pc)
    return f"{pc:04x} ffffffff 1 R6 IMAD.WIDE 2 R6 R3 0 \n"


def block_of(instruction: Callable[[random.Random, int], str]) -> str:
    rng = random.Random(0)
    lines = "".join(instruction(rng, 16 * (i % 40)) for i in range(LINES))
    return f"#BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = {LINES}\n{lines}#END_TB\n"


def nvbit_records() -> str:
    rng = random.Random(0)
    return "".join(
        f"MEMTRACE: CTX {BASE:#018x} - grid_launch_id 0 - CTA {rng.randrange(999)},0,0 - warp 1 - LDG.E - "
        + "".join(f"{address:#018x} " for address in gathered(rng))
        + "\n"
        for _ in range(LINES)
    )


# A header, the piece that repeats, and its number of loads.
TRACES: dict[str, Callable[[], tuple[str, str, int]]] = {
    "mixed": lambda: (HEADER, block_of(mixed_instruction), LINES // 5),
    "strided": lambda: (HEADER, block_of(strided_load), LINES),
    "gathers": lambda: (HEADER, block_of(gathered_load), LINES),
    "nvbit": lambda: ("", nvbit_records(), LINES),
}


def timed(*command: str | Path) -> tuple[float, float, bytes]:
    """Seconds, peak megabytes and the output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, output


def write_trace(name: str, size: float, path: Path) -> tuple[float, int]:
    """Returns its megabytes of text, and its loads."""
    header, piece, loads = TRACES[name.removesuffix(".gz")]()
    repeats = math.ceil(size / len(piece))
    with path.open("wb") as file:
        for text, count in ((header, 1), (piece, repeats)):
            data = gzip.compress(text.encode(), 6) if name.endswith(".gz") else text.encode()
            file.writelines([data] * count)
    return repeats * len(piece) / 1e6, repeats * loads


def measure(name: str, size: float, command: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        # In another process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as writer:
            megabytes, loads = writer.submit(write_trace, name, size, path).result()
        floor, _, _ = timed(*(("gzip", "-t") if name.endswith(".gz") else ("wc", "-l")), path)
        seconds, peak, output = timed(command, "divergence", path, "--json")
    if json.loads(output)["loads"]["requests"] != loads:
        raise SystemExit(f"{name}: the count of loads is wrong")
    print(f"{name},{megabytes:.0f},{megabytes / seconds:.0f},{peak:.0f},{megabytes / floor:.0f}", flush=True)


def main() -> None:
    names = [name + ending for ending in ("", ".gz") for name in TRACES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", default=names, help=f"any of {', '.join(names)}")
    parser.add_argument("--bytes", type=float, default=1e9, help="of text in each trace")
    parser.add_argument("--command", type=Path, default=Path(__file__).parents[1] / "build" / "sprintnn")
    arguments = parser.parse_args()
    if unknown := set(arguments.traces) - set(names):
        parser.error(f"unknown traces: {', '.join(sorted(unknown))}")
    print("trace,megabytes,megabytes_per_second,peak_megabytes,floor_megabytes_per_second")
    for name in arguments.traces:
        measure(name, arguments.bytes, arguments.command)


if __name__ == "__main__":
    main()
