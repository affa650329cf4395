"""The product works from a package, away from its checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.e2e

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_and_a_git_install_both_run_the_demo(tmp_path):
    pip, command = (tmp_path / "venv" / "bin" / name for name in ("pip", "scrimp"))
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    for source in (next(tmp_path.glob("*.whl")), f"git+{ROOT.as_uri()}"):
        run(pip, "install", "--quiet", "--no-compile", source, cwd=tmp_path)
        assert "byte for byte" in run(command, "demo", cwd=tmp_path)
        for name in run(command, "--help", cwd=tmp_path).partition("Use:")[2].splitlines():
            if name.startswith("  ") and not name.startswith("   "):
                run(command, name.split()[0], "--help", cwd=tmp_path)
        run(pip, "uninstall", "--quiet", "--yes", "scrimp", cwd=tmp_path)
