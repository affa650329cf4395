import json

import pytest
from support.command import scrimp
from support.routing import HAIKU, OPUS

OWN_CATALOGUE = """[route]
fast = ["house-model", "claude-haiku-4-5"]

[[route.models]]
name = "house-model"
like = "claude-haiku-5-5"
window = 50_000
"""


@pytest.fixture
def run(tmp_path):
    return lambda *args, **how: scrimp(
        *args, "--home", tmp_path, cwd=tmp_path, env={"TYPESAFE_API_KEY": ""}, **how
    )


def test_route_is_a_dry_run(run, tmp_path):
    decided = json.loads(run("route", "commit this", "--json").stdout)
    assert (decided["model"], decided["tier"], decided["reason"]) == (HAIKU, "fast", "judged")
    assert decided["expected_saving_usd"] > 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("typed", "own"), [("opus", OPUS), (OPUS, OPUS), ("my-model", "my-model")])
def test_route_takes_a_familys_name_as_agents_do(run, typed, own):
    assert json.loads(run("route", "commit this", "--model", typed, "--json").stdout)["own_model"] == own


def test_route_keeps_the_model_for_real_work(run):
    shown = run("route", "-", stdin="\ufeffImplement OAuth login,\r\nthen add tests.\r\n").stdout
    assert f"{OPUS} (strong), unchanged" in shown


def test_users_extend_and_reorder_the_catalogue_and_a_project_narrows_it(run, tmp_path):
    (tmp_path / "config.toml").write_text(OWN_CATALOGUE)
    (tmp_path / ".scrimp.toml").write_text('[route]\nexclude = ["house-*"]\n')
    fast = json.loads(run("models", "--json").stdout)["catalogue"]["fast"]
    listed = [(one["name"], one["window"], one["allowed"]) for one in fast]
    assert listed == [("house-model", 50_000, False), ("claude-haiku-4-5", 200_000, True)]
    assert "The router's fast models\n  house-model" in run("models").stdout
    assert "claude-haiku-4-5 (fast)" in run("route", "commit this").stdout


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("config.toml", '[route]\nfast = ["hiaku"]', "unknown model 'hiaku'"),
        ("config.toml", '[[route.models]]\nname = "x"\nwindow = "big"', "window"),
        ("config.toml", '[[route.models]]\nname = "x"\nlike = "y"', "like 'y'"),
        (".scrimp.toml", '[route]\nfast = ["claude-fable-5-2"]', "a project file may only"),
    ],
)
def test_a_bad_catalogue_is_one_line(run, tmp_path, file, text, cause):
    (tmp_path / file).write_text(text)
    done = run("models")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr
