"""The check that `make lint` makes of the includes finds each kind of breach."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("includes", "complaint"),
    [
        ({"net/a.hpp": "core/b.hpp", "core/b.hpp": ""}, ""),
        ({"core/a.hpp": "net/b.hpp", "net/b.hpp": ""}, "core may not include net/b.hpp"),
        ({"backend/cpu/a.hpp": "step/b.hpp", "step/b.hpp": "net/c.hpp", "net/c.hpp": ""}, "must never reach"),
        ({"formats/x/a.hpp": "formats/y/b.hpp", "formats/y/b.hpp": "formats/x/a.hpp"}, "include each other"),
        ({"new/a.hpp": ""}, "not in the table"),
    ],
)
def test_a_breach_is_named(tmp_path, includes, complaint):
    for name in ("scripts/check_includes.py", "docs/internals/architecture.md"):
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / name, tmp_path / name)
    for name, included in includes.items():
        path = tmp_path / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#include "{included}"\n' if included else "")
    done = subprocess.run(
        [sys.executable, tmp_path / "scripts/check_includes.py"], capture_output=True, text=True
    )
    assert done.returncode == bool(complaint)
    assert complaint in done.stderr
