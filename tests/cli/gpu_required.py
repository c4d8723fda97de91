import os

import pytest


def skip_or_fail(reason):
    """For something missing that a GPU test needs. A run that requires the GPU must not skip that test."""
    if os.environ.get("SPRINTNN_REQUIRE_GPU") == "1":
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)
