"""The example plugin, built and installed as a package of its own."""

import os
import subprocess
import sys
from pathlib import Path

from support.command import clean_environment

EXAMPLE = Path(__file__).parents[2] / "examples/table-codec"
PROGRAM = """
import re, sys, scrimp
rows = [f"{n},{'disputed' if n == 321 else 'paid'},{n * 7919 % 1000}" for n in range(600)]
table = "\\n".join(["id,state,total", *rows])
with scrimp.Scrimp(sys.argv[1], apply=["safe", "deep"], expand_tool="expand") as layer:
    shown = layer.encode(table, "run_query", {"sql": "table orders"}, task="Refund the disputed one")
    if shown != table:
        assert layer.expand(re.search(r"r\\d{15}", shown)[0]) == table
    print(shown)
"""


def test_an_installed_package_adds_a_codec(tmp_path):
    def encoded(home, **variables):
        command = [sys.executable, "-c", PROGRAM, tmp_path / home]
        return subprocess.check_output(command, env=clean_environment(**variables), text=True)

    offline = ["--quiet", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site", EXAMPLE], check=True
    )
    before, after = encoded("before"), encoded("after", PYTHONPATH=os.fspath(tmp_path / "site"))
    assert "table rows" not in before and "table rows" in after and len(after) < 1000
    assert "\n321,disputed" in after and "\n599," in after and "\n200," not in after
