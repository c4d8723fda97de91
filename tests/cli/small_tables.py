"""What the tests on small, made-up tables share."""

from pathlib import Path

SMALL = ("--hidden", 16, "--lr", 0.02, "--threads", 1)


def write(name, header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    Path(name).write_text("".join(f"{line}\n" for line in [header, *rows]))
