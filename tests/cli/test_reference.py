import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_reference_page_is_what_the_program_says():
    made = subprocess.run([sys.executable, ROOT / "scripts/reference.py"], capture_output=True, text=True)
    assert made.returncode == 0, made.stderr
    is_fresh = made.stdout == (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert is_fresh, "docs/reference.md is stale; run `make reference`"
