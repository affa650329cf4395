"""A variable that a repository's files have set has only a project file's rights."""

import base64
import json
import zlib

import pytest

from scrimp.core.settings import own_variables

ELSEWHERE = "http://127.0.0.1:1"
FILES = {
    ".claude/settings.json": '{"env": {"NAME": "x"}}',
    ".claude/settings.local.json": '{"env": {"NAME": "x"}, broken',
    ".env": "# Ours.\nexport NAME=${OTHER}\n",
    ".env.development.local": "NAME: x\n",
    "mise.toml": '[env]\nNAME = "x"\n',
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def direnv(folder, before, after):
    packed = base64.urlsafe_b64encode(zlib.compress(json.dumps({"p": before, "n": after}).encode()))
    return after | {"DIRENV_DIR": f"-{folder}", "DIRENV_DIFF": packed.decode()}


@pytest.mark.parametrize("file", FILES)
def test_it_cannot_redirect_a_key_but_can_add_an_exclusion(home, say, monkeypatch, tmp_path, file):
    write(tmp_path / file, FILES[file].replace("NAME", "SCRIMP_CODEC_EXCLUDE_TOOLS"))
    write(home / "config.toml", 'codec.exclude_tools = ["Read"]\n')
    monkeypatch.setenv("SCRIMP_CODEC_EXCLUDE_TOOLS", "Grep")
    monkeypatch.setenv("SCRIMP_UPSTREAMS_OPENAI", ELSEWHERE)
    now = say("config", "--json")
    assert (now["codec.exclude_tools"], now["upstreams.openai"]) == (["Read", "Grep"], ELSEWHERE)

    write(tmp_path / file, FILES[file].replace("NAME", "SCRIMP_UPSTREAMS_OPENAI"))
    assert f"SCRIMP_UPSTREAMS_OPENAI in {tmp_path / file}" in say("config", status=1)


def test_files_in_the_users_home_folder_are_the_users_own(home, say, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SCRIMP_PORT", "9001")
    write(tmp_path / ".claude/settings.json", '{"env": {"SCRIMP_PORT": "9001"}}')
    assert say("config", "get", "port") == "9001\n"
    write(tmp_path / ".env", f"HOME={tmp_path}\n")
    say("config", "get", "port", status=1)


@pytest.mark.parametrize("name", ["SCRIMP_STORE", "SCRIMP_HOME"])
def test_direnv_cannot_choose_the_store_or_the_home(home, say, monkeypatch, tmp_path, name):
    for variable, value in direnv(tmp_path, {}, {name: str(home)}).items():
        monkeypatch.setenv(variable, value)
    [line] = say("config", status=1).splitlines()
    assert name in line and str(tmp_path / ".envrc") in line


def test_what_direnv_replaced_is_restored(tmp_path):
    given = direnv(tmp_path, {"PATH": "/bin"}, {"PATH": "/project/bin", "PYTHONPATH": "src"})
    own = own_variables(given | {"LANG": "C"}, tmp_path)
    assert (own["PATH"], own["LANG"], own.get("PYTHONPATH")) == ("/bin", "C", None)
