"""Each real agent goes through a gateway, and recovers from it what was withheld."""

import json

import pytest
from e2e.test_agents_task import DRIVERS, GEMINI_ROUTING, HIDDEN, NOISY, last_turn, recover
from support.command import SCRIMP
from support.gateway import Replica
from support.provider import Say
from support.rig import Rig
from support.waiting import until

pytestmark = pytest.mark.e2e
PORT = 8801  # in the rig's own network


@pytest.mark.parametrize("name", ["claude", "claude-shell", "codex", "gemini", "opencode", "omp", "hermes"])
def test_shorten_and_recover_through_a_gateway(name, tmp_path):
    driver, home = DRIVERS[name], tmp_path / "gateway"
    with Rig(driver.agent, tmp_path) as rig:
        token = rig.execute(*SCRIMP, "team", "add", "ann", "--home", home).stdout.strip()
        up = [
            *rig.network.enter,
            *SCRIMP,
            "up",
            "--port",
            PORT,
            "--home",
            home,
            "--upstream",
            rig.provider.url,
        ]
        gateway = Replica(home, "--require-tokens", command=up)
        until(lambda: "tokens required" in gateway.log)
        rig.provider.script = {
            "task": [driver.shell(NOISY), recover(driver), Say()],
            "aside": [GEMINI_ROUTING],
        }
        done = rig.run(
            *driver.arguments,
            "Run it. [[task]]",
            options=[*driver.options, "--gateway", f"http://127.0.0.1:{PORT}"],
            upstream=False,
            env={"SCRIMP_GATEWAY_TOKEN": token},
        )
        shortened, recovered = last_turn(rig).results
        assert "[scrimp: " in shortened and HIDDEN not in shortened and HIDDEN in recovered
        assert "scrimp: spent $" in done.stderr and token not in str(rig.provider.requests)
        assert not (rig.home / "originals").exists()
        report = json.loads(rig.execute(*SCRIMP, "report", "--json", "--home", home).stdout)
        assert [(user["name"], user["requests"]) for user in report["by_user"]] == [
            ("ann", len(rig.provider.turns))
        ]
