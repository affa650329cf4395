"""Training on the user's own rows."""

import json
import random
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.command import SCRIMP, clean_environment, scrimp
from support.judge import TOPIC, TOPICS, judge_server, rows_for
from support.paths import DATA, needs_shared

from scrimp.features.route.tier import QUESTION
from scrimp.judge.wire import write_question

NAMES = [topic[0] for topic in TOPICS]
IS_WET = {"type": "noul", "instructions": "Is it wet?"}
LEVEL = {"type": "score", "instructions": "How loud?", "criteria": ["silent", "audible", "loud"]}
GENERAL = DATA / "labelled/general.jsonl"


@pytest.fixture
def write(tmp_path, home, toy_model):
    home.configure(f"[judge]\nmodel = '{toy_model}'\n")

    def written(rows, name="rows.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return written


def train(home, path):
    return home.json("retrain", "--from", path, "--run")


def test_a_running_judge_answers_with_the_new_heads_until_they_are_rolled_back(home, write):
    rows = rows_for() + rows_for(IS_WET, lambda topic: topic == 1) + rows_for(LEVEL, lambda topic: topic)
    with judge_server(home.path) as judge:
        judge.settled()
        assert not home.json("retrain", "--from", write(rows))["promoted"]
        assert judge.ask("the rain", TOPIC)["choice"] == "weather"
        trained = train(home, write(rows))
        assert (trained["version"], trained["promoted"]) == ("learned-1", True)
        answer = judge.ask("the rain is about", TOPIC)
        assert (answer["choice"], answer["version"], answer["reason"]) == (
            "music",
            "learned-1",
            "trained_head",
        )
        assert judge.ask("the rain is about", IS_WET)["noul"] > 0.8
        assert judge.ask("play it please", LEVEL)["score"] > 1.5
        assert judge.ask("the rain", TOPIC | {"instructions": "Another?"})["reason"] == "zero_shot"
        home.run("models", "--rollback")
        assert [judge.ask("the rain", one)["version"] for one in (TOPIC, IS_WET)] == ["1", "1"]


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_labels_are_not_promoted(home, write, seed):
    rows = rows_for()
    labels = random.Random(seed).sample([row["label"] for row in rows], len(rows))
    trained = train(home, write(row | {"label": label} for row, label in zip(rows, labels, strict=True)))
    assert not trained["promoted"]
    assert [one["result"] for one in home.json("retrain")["attempts"]] == ["not_promoted"]


def test_a_version_must_beat_the_active_one_and_a_damaged_one_gives_way(home, write):
    assert train(home, write(rows_for()))["promoted"]
    assert not train(home, write(rows_for()))["promoted"]
    assert (
        train(home, write(rows_for(label=lambda topic: NAMES[topic - 1], seed=1)))["version"] == "learned-3"
    )
    assert home.slot("judge")["answering"] == "learned-3"
    next(home.path.glob("models/*/learned-3.json")).write_text("{")
    slot = home.slot("judge")
    assert (slot["active"], slot["answering"]) == ("learned-3", "learned-1")
    assert "learned-3 is damaged" in slot["problems"][0]


def test_too_few_rows_are_refused_on_record_and_the_limits_are_settings(home, write, monkeypatch):
    few, lopsided = write(rows_for(count=30)), write(rows_for(label=lambda topic: NAMES[topic % 2]), "other")
    assert [train(home, path)["version"] for path in (few, lopsided)] == [None, None]
    reasons = [one["reason"] for one in home.json("retrain")["attempts"]]
    assert reasons == [
        "30 of 40 rows (learn.min_rows)",
        "0 of 8 rows that answer 'music' (learn.min_per_answer)",
    ]
    monkeypatch.setenv("SCRIMP_LEARN_MIN_ROWS", "30")
    assert train(home, few)["promoted"]
    more = write(rows_for(count=60))
    assert "0.0 of 7 days" in home.json("retrain", "--from", more)["slots"][0]["reason"]
    next_week = time.time() + 7 * 86400
    monkeypatch.setattr(time, "time", lambda: next_week)
    assert home.json("retrain", "--from", more)["worth_it"]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b"{not json", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"state": "caf\xe9"}', "not UTF-8"),
        (b'"' + b"x" * 3_000_000 + b'"', "over 2 MiB"),
        ({"state": "rain", "question": TOPIC}, "no `label`"),
        ({"state": "rain", "question": TOPIC, "label": "sport"}, "'sport' is not one of"),
        ({"state": "rain", "question": IS_WET, "label": "évet"}, "'évet' is not one of"),
        ({"state": "rain", "question": LEVEL, "label": "loud"}, "answers ('0', '1', '2')"),
        ({"state": " ", "question": TOPIC, "label": "music"}, "`state` is empty"),
        ({"state": 7, "question": TOPIC, "label": "music"}, "state: must be"),
        ({"state": "rain", "question": {"type": "essay"}, "label": "music"}, "question.type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_row_is_named_by_its_line_and_nothing_is_trained(home, write, line, problem):
    path = write(rows_for())
    path.write_bytes(
        path.read_bytes() + b"\n" + (line if isinstance(line, bytes) else json.dumps(line).encode())
    )
    refusal = home.refusal("retrain", "--run", "--from", path)
    assert "line 92: " in refusal
    assert problem in refusal
    assert home.json("retrain")["attempts"] == []


def test_the_advised_command_trains_on_the_same_rows_and_home(home, write):
    advice = home.run("retrain", "--from", write(rows_for(), "my rows.jsonl")).stdout
    _, *words = shlex.split(advice.split("`")[1])
    assert json.loads(scrimp(*words, "--json").stdout)["promoted"]
    slot = home.json("retrain")["attempts"][0]["slot"]
    for readout in (home.run("retrain").stdout, home.run("models").stdout):
        assert f"{slot[:14]} " in readout


def test_a_split_is_seeded_and_drops_duplicates_however_the_file_was_saved(home, write, tmp_path):
    rows = [row | {"conversation": f"c{n // 6}"} for n, row in enumerate(rows_for())]
    clean = write([*rows, rows[0] | {"state": rows[0]["state"].upper(), "conversation": "other"}])
    (saved := tmp_path / "saved.jsonl").write_bytes(
        b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n")
    )

    def sides(path, seed):
        found = home.json("split", "--from", path, "--seed", seed)
        return [
            list(map(json.loads, Path(found[side]["path"]).read_text().splitlines()))
            for side in ("train", "test")
        ]

    train_rows, test_rows = sides(clean, 1)
    assert (len(train_rows), len(test_rows)) == (72, 18)
    assert not {row["conversation"] for row in train_rows} & {row["conversation"] for row in test_rows}
    assert sides(saved, 1) == [train_rows, test_rows] != sides(clean, 2)
    assert "would overwrite" in home.refusal("split", "--from", home.path / "split/train.jsonl")


def test_a_killed_run_leaves_the_active_version(home, write):
    train(home, write(rows_for()))
    others = [
        row
        for n in range(40)
        for row in rows_for(IS_WET | {"instructions": f"{n}?"}, lambda topic: topic == 1)
    ]
    path = write(rows_for(label=lambda topic: NAMES[topic - 1], seed=1) + others)
    command = [*SCRIMP, "retrain", "--run", "--from", path, "--home", home.path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=clean_environment()) as run:
        assert all(run.stderr.readline().startswith(b"training") for _ in range(2))  # the first has won
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert [one["answering"] for one in home.json("models")["slots"][4:]] == ["learned-1"]
    assert "learned-2 never finished" in home.run("retrain").stdout


def test_rows_for_the_tier_question_correct_the_router(home, write):
    kinds = {"polish the widget": "strong", "implement the usual thing in": "fast", "shuffle": "balanced"}
    question = write_question(QUESTION)
    rows = [
        {"state": f"{words} {n}", "question": question, "label": tier}
        for n in range(150)
        for words, tier in kinds.items()
    ]
    before = home.run("route", "polish the widget 500", "--json").stdout
    assert train(home, write(rows))["attempts"][0]["slot"] == "tier"
    assert home.slot("tier")["answering"] == "learned-1"
    assert "learned-1" not in before
    assert "learned-1" in home.run("route", "polish the widget 500", "--json").stdout


def test_with_no_encoder_the_refusal_says_so(home, write):
    path = write(rows_for())
    home.configure("[judge]\nmodel = 'none'\n")
    assert "judge.model is `none`" in home.run("retrain", "--run", "--from", path, status=1).stderr
    assert home.json("retrain")["attempts"][0]["result"] == "refused"


@pytest.mark.e2e
@needs_shared
def test_a_head_beats_zero_shot_on_kinds_of_commit(home, tmp_path):
    rows = [row for row in map(json.loads, GENERAL.read_text().splitlines()) if row["task"] == "commit_kind"]
    (path := tmp_path / "half.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows[::2]))
    with judge_server(home.path) as judge:
        judge.settled()

        def accuracy():
            return (
                sum(judge.ask(row["state"], row["question"])["choice"] == row["label"] for row in rows[1::2])
                / 126
            )

        zero_shot = accuracy()
        assert train(home, path)["promoted"]
        assert accuracy() >= zero_shot + 0.1
