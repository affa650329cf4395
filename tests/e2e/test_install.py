"""The product works from a package, away from its checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.provider import Call
from support.rig import Rig

pytestmark = pytest.mark.e2e

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_and_a_git_install_both_run_the_demo_and_claude_code(tmp_path):
    pip, command = (tmp_path / "venv" / "bin" / name for name in ("pip", "scrimp"))
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    for kind, source in {"wheel": next(tmp_path.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}.items():
        run(pip, "install", "--quiet", "--no-compile", source, cwd=tmp_path)
        assert "byte for byte" in run(command, "demo", cwd=tmp_path)
        names = re.findall(r"(?m)^  ([a-z]+)  ", run(command, "--help", cwd=tmp_path))
        assert {"run", "report", "judge"} <= set(names)
        for name in names:
            run(command, name, "--help", cwd=tmp_path)
        (tmp_path / kind).mkdir()
        with Rig("claude", tmp_path / kind) as rig:
            rig.provider.script = [Call("Bash", {"command": "sh noisy.sh 600"})]
            launch = rig.run_command("--allowedTools", "Bash(sh noisy.sh:*)", "-p", "Run the tests.")
            rig.execute(command, *launch[launch.index("run") :])
            assert "[scrimp: " in rig.provider.turns[-1].results[-1]
        run(pip, "uninstall", "--quiet", "--yes", "scrimp", cwd=tmp_path)
