"""The real agents finish their task although the provider refuses an edit."""

import pytest
from support.provider import Call, Say
from support.provider.request import Refusal
from support.rig import Rig

pytestmark = pytest.mark.e2e

RUNS = {
    "claude": (("-p", "Test it.", "--allowedTools", "Bash"), lambda line: Call("Bash", {"command": line})),
    "codex": (
        ("exec", "Test it."),
        lambda line: Call("exec", f'text((await tools.exec_command({{cmd: "{line}"}})).output);'),
    ),
}


def refuse_the_first_edit(request):
    if request.results and "[scrimp" in request.results[0]:
        raise Refusal("this result is not acceptable")


@pytest.mark.parametrize("agent", RUNS)
def test_the_task_is_finished_and_later_results_are_still_shortened(agent, tmp_path):
    arguments, shell = RUNS[agent]
    with Rig(agent, tmp_path, check=False) as rig:
        rig.provider.rules.append(refuse_the_first_edit)
        rig.provider.script = [shell("sh noisy.sh 300"), shell("sh noisy.sh 400"), Say("All pass.")]
        assert "All pass." in rig.run(*arguments).stdout
    first, second = rig.provider.turns[-1].results
    assert ("[scrimp" in first, "[scrimp" in second) == (False, True)
    assert (len(rig.provider.refusals), rig.provider.prefix_breaks()) == (1, [])
