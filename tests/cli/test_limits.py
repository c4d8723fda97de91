"""Past a limit, or short of memory, the command refuses and says why."""

import gzip
import json
import resource
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

DEEP = "[" * 400_000 + "]" * 400_000


def model_with_header(header):
    blank = struct.pack("<Q", len(header)) + header.encode()
    return blank.replace(b"00000000", b"%08x" % zlib.crc32(blank), 1)


def bomb(start):
    return gzip.compress(start) + gzip.compress(bytes(1 << 20)) * 8192


FILES = {
    "bomb.safetensors": (lambda: bomb(struct.pack("<Q", 2) + b"{}"), "over 100 times its size"),
    "bomb.onnx": (lambda: bomb(b"\x08\x07"), "over 100 times its size"),
    "claim.idx": (lambda: gzip.compress(struct.pack(">4I", 0x803, 1 << 20, 100, 100)), "header promises"),
    "wide.csv": (lambda: b"1," * (1 << 20) + b"1\n", "1048577 cells"),
    "header.safetensors": (
        lambda: model_with_header('{"__metadata__":{"crc32":"00000000"},"a":' + DEEP + "}"),
        "nests too deeply",
    ),
    "description.safetensors": (
        lambda: model_with_header(
            '{"__metadata__":{"crc32":"00000000","sprintnn":' + json.dumps(DEEP) + "}}"
        ),
        "nests too deeply",
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(sprintnn, name):
    make, reason = FILES[name]
    Path(name).write_bytes(make())
    message = sprintnn("inspect", name, status=1).stderr
    assert name in message
    assert reason in message


def test_a_network_larger_than_the_machine_is_refused_at_once(sprintnn, flowers):
    before = Path("model").read_bytes()
    job = ["train", "flowers.csv", "--hidden", "2000000,2000000", "--device", "cpu", "-o", "model"]
    assert "TiB more is needed" in sprintnn(*job, status=1).stderr
    assert Path("model").read_bytes() == before


def test_an_allocation_that_fails_says_its_size(sprintnn, flowers):
    done = subprocess.run(
        [sprintnn.path, "train", "flowers.csv", "--hidden", "6000,6000", "--device", "cpu", "-o", "model"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "MiB more is needed" in done.stderr
