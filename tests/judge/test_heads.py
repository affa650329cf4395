import dataclasses

import msgspec
import pytest
from support.judge import WIDTH

from scrimp.core.errors import ScrimpError
from scrimp.core.questions import Basis, Choice, Score, YesNo
from scrimp.core.settings import JudgeSettings
from scrimp.judge.chain import build_chain
from scrimp.judge.heads import Head, HeadStore, fingerprint

PLAN = Choice("What should we do?", {"weather": None, "music": None})


@pytest.fixture
def ask(tmp_path, toy_model):
    chain = build_chain(tmp_path, JudgeSettings(model=toy_model))
    chain.backends["local"].models[0].wait(None)
    return lambda state, question, key="q": chain.ask(state, {key: question})[key]


@pytest.fixture
def head(toy_model):
    """Makes a head that says its first label to rain. For `music`, zero-shot would not."""
    weights = [[9.0 * (axis == 1) for axis in range(WIDTH)], [0.0] * WIDTH]
    usual = {"version": "v7", "encoder": toy_model, "labels": ("music", "weather"), "bias": (0, 2)}
    return lambda **changes: Head.from_matrix(**usual | {"weights": weights} | changes)


def test_a_running_judge_takes_up_a_head_a_new_version_and_a_rollback(tmp_path, ask, head):
    shelf = HeadStore(tmp_path)
    assert ask("rain", PLAN).choice == "weather"
    shelf.install(PLAN, head())
    answer = ask("rain", PLAN)
    assert (answer.choice, answer.basis, answer.version) == ("music", Basis.TRAINED_HEAD, "v7")
    shelf.install(PLAN, head(version="v8", bias=(0, 30)))
    assert (ask("rain", PLAN).choice, ask("rain", PLAN).version) == ("weather", "v8")
    shelf.remove(PLAN)
    assert ask("rain", PLAN).basis is Basis.ZERO_SHOT


def test_a_head_is_matched_by_the_question_and_never_by_its_key(tmp_path, ask, head):
    HeadStore(tmp_path).install(PLAN, head())
    reordered = dataclasses.replace(PLAN, criteria={"music": None, "weather": None})
    assert ask("rain", reordered, key="other").probabilities == ask("rain", PLAN).probabilities
    for change in ({"instructions": "Topic?"}, {"criteria": {"weather": "rain", "music": None}}):
        assert ask("rain", dataclasses.replace(PLAN, **change)).basis is Basis.ZERO_SHOT


@pytest.mark.parametrize("question", [YesNo("Is it wet?"), Score("How wet?", ["dry", "wet"])])
def test_a_head_answers_what_zero_shot_cannot(tmp_path, ask, head, question):
    HeadStore(tmp_path).install(question, head(labels=question.labels[::-1]))
    assert [ask(state, question).choice for state in ("song", "rain")] == list(question.labels)


def test_a_head_fitted_on_english_is_not_trusted_with_another_language(tmp_path, ask, head):
    HeadStore(tmp_path).install(PLAN, head())
    assert ask("今天会下雨吗", PLAN).basis is Basis.UNSUPPORTED_LANGUAGE
    HeadStore(tmp_path).install(PLAN, head(any_language=True))
    assert ask("今天会下雨吗", PLAN).basis is Basis.TRAINED_HEAD


@pytest.mark.parametrize(
    "damage",
    [
        lambda head: head(encoder="another"),
        lambda head: head(weights=[[1], [2]]),
        lambda head: head(bias=[1, None]),
        lambda head: head(labels=["a", "b"]),
        lambda head: {"version": "v7", "encoder": "", "labels": ["a"], "weights": [[1]], "bias": []},
        lambda head: {"weights": 1},
    ],
)
def test_an_unusable_head_falls_back_and_says_so(tmp_path, ask, head, damage):
    HeadStore(tmp_path).install(PLAN, head())
    path = tmp_path / "judge" / "heads" / f"{fingerprint(PLAN)}.json"
    path.write_bytes(msgspec.json.encode(damage(head)))
    answer = ask("rain", PLAN)
    assert (answer.choice, answer.basis) == ("weather", Basis.ZERO_SHOT)
    assert "train it again" in answer.note


def test_a_head_for_other_labels_is_not_installed(tmp_path, head):
    with pytest.raises(ScrimpError, match="other labels"):
        HeadStore(tmp_path).install(YesNo("Is it wet?"), head())
