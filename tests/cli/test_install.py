import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.skipif("SPRINTNN_COMMAND" in os.environ, reason="the command is not that of build/")
def test_a_project_finds_the_installed_library_and_trains(tmp_path):
    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "staged")
    prefix = (tmp_path / "staged").rename(tmp_path / "moved")
    assert list(prefix.glob("lib/libsprintnn.so.*.*.*"))
    run("cmake", "-S", ROOT / "examples", "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path, "--target", "train_and_predict")
    assert "is inside" in run(tmp_path / "train_and_predict", cwd=tmp_path)
    assert "outside" in run(prefix / "bin" / "sprintnn", "inspect", tmp_path / "circle.safetensors")
