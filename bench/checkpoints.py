"""Times a training command with and without --checkpoint, in turns, and keeps the best of each.

python bench/checkpoints.py train houses.csv --target price
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = Path(__file__).resolve().parent.parent / "build" / "sprintnn"
ROUNDS = 3


def seconds(*arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([COMMAND, *arguments, "--quiet"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        job = [*sys.argv[1:], "-o", f"{folder}/model"]
        checkpoint = Path(folder, "checkpoint")
        rounds = [(seconds(*job), seconds(*job, "--checkpoint", checkpoint)) for _ in range(ROUNDS)]
        megabytes = checkpoint.stat().st_size / 1e6
    plain, saving = map(min, zip(*rounds, strict=True))
    print(f"{plain:.2f} s, and {saving:.2f} s ({saving / plain - 1:+.1%}) with {megabytes:.1f} MB saved")


if __name__ == "__main__":
    main()
