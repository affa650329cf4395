"""A gateway on another machine is reached by https, unless the user trusts the network."""

import pytest
from support.command import scrimp

from scrimp.core.settings import GatewaySettings
from scrimp.gateway.client import GatewayClient

URL, TOKEN = "http://gateway.invalid", "scrimp_dummy"


@pytest.mark.parametrize(
    "command", [["run", "claude"], ["expand", "r000000000000001"]], ids=["run", "expand"]
)
def test_plain_http_to_another_machine_is_refused(tmp_path, command):
    (tmp_path / "claude").touch(0o700)
    variables = {"PATH": str(tmp_path), "HOME": str(tmp_path), "SCRIMP_GATEWAY_TOKEN": TOKEN}
    # Were the refusal missing, the request would end at this closed port.
    variables |= {"http_proxy": "http://127.0.0.1:1", "no_proxy": "other.invalid"}
    done = scrimp(*command, "--gateway", URL, "--home", tmp_path / "home", env=variables, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "unencrypted" in done.stderr and "trusted_network" in done.stderr


def test_the_user_may_trust_the_network():
    assert GatewayClient(GatewaySettings(url=URL, token=TOKEN), trusted_network=True).url == URL
