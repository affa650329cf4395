"""The repository, and the recorded data that may lie beside it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
DATA = SHARED / "data"

# Only the folder is checked, so that a file missing from it fails its test.
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the recorded data in ../shared")


def shared_files(pattern):
    """List the files of `DATA` to parametrize a test. With none, list the pattern, so that the test fails."""
    return sorted(DATA.glob(pattern)) or [DATA / pattern]
