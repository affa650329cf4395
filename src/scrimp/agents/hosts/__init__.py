"""The agents whose hooks `scrimp setup` installs."""

from scrimp.agents.hosts.claude import ClaudeCode
from scrimp.agents.hosts.host import Host
from scrimp.agents.hosts.scripts import OhMyPi, OpenCode

ALL: dict[str, Host] = {host.name: host for host in (ClaudeCode(), OhMyPi(), OpenCode())}
