"""An explicit choice wins."""

from contextlib import closing

import pytest
from support.provider import Call
from support.routing import HAIKU, OPUS, SONNET
from support.talk import ClaudeCode

from scrimp.core.features import Feature
from scrimp.core.runs import Run
from scrimp.core.settings import Upstreams
from scrimp.features.route.resolver import commanded_model
from scrimp.providers.models import shipped
from scrimp.store.store import Store

MODEL_COMMAND = "<command-name>/model</command-name>\n<command-args>haiku</command-args>"


def launched(proxy, provider, name, **how):
    """A chat under a run that the launcher has stored."""
    upstreams = Upstreams(anthropic=provider.url)
    with closing(Store(proxy.home)) as store:
        store.runs.add(Run(id=name, apply=frozenset({Feature.ROUTE}), upstreams=upstreams, **how))
    return ClaudeCode(proxy, prefix=f"/run/{name}")


def test_a_model_flag_wins(proxy, provider, judge):
    assert launched(proxy, provider, "aa01", chosen_model="opus").say("{fast}") == OPUS
    assert (proxy.decisions("route")[-1]["reason"], judge.asked) == ("user_chose", [])


def test_a_project_can_narrow_the_models(proxy, provider):
    assert (
        launched(proxy, provider, "aa02", exclude_models=("*haiku-5*",)).say("{fast}") == "claude-haiku-4-5"
    )


def test_a_model_that_changes_in_mid_thread_wins_from_then_on(proxy):
    chat = ClaudeCode(proxy)
    chat.say("Hm.")
    chat.fields["model"] = SONNET
    assert [chat.say("{fast}"), chat.say("{strong}"), chat.say("{fast}")] == [SONNET] * 3


def test_a_model_that_changes_in_mid_turn_wins(proxy, provider):
    provider.queue += [Call("Bash", {})]
    chat = ClaudeCode(proxy)
    chat.say("{fast}")
    chat.fields["model"] = SONNET
    assert [chat.report(), chat.say("Next. {fast}")] == [SONNET, SONNET]


def test_a_choice_outlives_the_agents_compaction(proxy):
    chat = ClaudeCode(proxy)
    chat.say("Hm.")
    chat.fields["model"] = SONNET
    chat.say("Go on.")
    chat.messages.clear()
    assert [chat.say("This session is being continued."), chat.say("{fast}")] == [SONNET, SONNET]


def test_a_model_named_in_the_prompt_wins_for_that_turn(proxy):
    chat = ClaudeCode(proxy, SONNET)
    assert [chat.say("Use opus for this. {fast}"), chat.say("Hm.")] == [OPUS, SONNET]


def test_a_mere_mention_of_a_model_keeps_the_users_own(proxy):
    assert ClaudeCode(proxy).say("Don't use haiku here. {fast}") == OPUS


def test_our_own_choice_sent_back_by_continue_is_not_the_users(proxy):
    chat = ClaudeCode(proxy)
    chat.fields["model"] = chat.say("{fast}")
    assert [chat.say("Hm."), chat.say("And so?"), chat.say("Commit. {fast}")] == [OPUS, OPUS, HAIKU]


def test_the_model_command_makes_our_own_choice_the_users(proxy):
    chat = ClaudeCode(proxy)
    chat.fields["model"] = chat.say("{fast}")
    assert [chat.say(MODEL_COMMAND, "{strong}"), chat.say("Hm.")] == [HAIKU, HAIKU]


def test_other_agents_never_send_our_choice_back(proxy):
    chat = ClaudeCode(proxy, headers={"user-agent": "opencode/1"})
    chat.fields["model"] = chat.say("{fast}")
    assert chat.say("Hm.") == HAIKU


@pytest.mark.parametrize(
    ("prompt", "model"),
    [
        ("use opus", OPUS),
        ("Fix the race. Please use Sonnet.", SONNET),
        ("use haiku to rename this", HAIKU),
        ("switch to claude opus 5.5 and try again", "claude-opus-5-5"),
        ("use claude-haiku-4-5: list the files", "claude-haiku-4-5"),
        ("use fable for this", "claude-fable-5-2"),
        ("use haiku. No, use opus", OPUS),
        ("don't use opus", None),
        ("use opus encoding for the audio", None),
        ('the test says "use opus"', None),
        ("Explain:\n```\nuse opus\n```", None),
        ("use luna", None),
        ("use grep to find it", None),
    ],
)
def test_what_counts_as_naming_a_model(prompt, model):
    named = commanded_model(prompt, shipped(), "anthropic")
    assert (named and named.name) == model
