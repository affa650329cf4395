import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import clean_environment
from support.network import Network

EXAMPLES = Path(__file__).parents[2] / "examples"


def play(home, *flags):
    command = [sys.executable, EXAMPLES / "play.py", "--home", home, "--replay", home / "replay.html", *flags]
    return subprocess.run(command, env=clean_environment(), capture_output=True, text=True, check=False)


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


def test_a_seed_fixes_the_scores_and_the_replay(home):
    def outcome(seed):
        scores = json.loads(play(home, "--games", "1", "--seed", seed, "--json").stdout)
        return scores, (home / "replay.html").read_text()

    scores, page = outcome("3")
    assert outcome("3") == (scores, page)
    assert list(scores) == ["Quiz", "Snake", "Tetris"]
    assert not re.search(r"https?://|src=", page)


def test_no_model_is_one_line_and_no_score(home):
    (home / "config.toml").write_text("[judge]\nport = 0\nmodel = './missing'\n")
    result = play(home)
    assert (result.returncode, result.stdout) == (1, "")
    assert "must hold config.json" in result.stderr.splitlines()[-1]


def test_the_safety_check_keeps_a_reckless_snake_alive(example):
    def reckless(_, options):
        return [float("crash" in words) for words in options]

    frames = example("arena").run(example("snake").Snake(0), reckless, 0)
    assert len(frames) == example("snake").TURNS
    assert any(frame.played for frame in frames)


def test_the_quiz_never_plays_what_the_handbook_does_not_hold(example):
    handbook = example("quiz").HANDBOOK

    def gullible(_, options):
        return [float(words not in handbook) for words in options]

    frames = example("arena").run(example("quiz").Quiz(0), gullible, 0)
    assert {(frame.played, frame.ranking[frame.played][0] in handbook) for frame in frames} == {(1, True)}


def test_a_piece_lands_on_the_stack_and_a_full_row_goes(example):
    wells = list(example("tetris").Well(("IIIIIIII..",)).drops(("OO", "OO")))
    assert (wells[-1].rows, wells[-1].cleared) == (("........OO",), 1)
    assert (wells[-2].heights, wells[-2].holes) == ([1] * 7 + [3, 3, 0], 1)


@pytest.mark.e2e
def test_the_real_judge_beats_chance_and_a_browser_shows_it(tmp_path):
    scores = json.loads(play(tmp_path, "--games", "3", "--json").stdout)
    assert all(game["judge"]["mean"] > game["random"]["mean"] for game in scores.values()), scores

    page = tmp_path / "replay.html"
    seek = "game.value = 'Snake'; game.onchange(); turn.value = 200; turn.oninput()"
    page.write_text(f"{page.read_text()}<script>{seek}</script>")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}/b"]
    with Network() as network:
        command = [*network.enter, "chromium", *flags, "--dump-dom", page.as_uri()]
        shown = subprocess.check_output(command, text=True, timeout=120)
    assert "turn 200 of 200" in shown
    assert re.search(r"<h2>Judge: [1-9]\d* apples</h2>", shown)
