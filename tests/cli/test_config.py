import pytest

from scrimp.core.settings import variable_for

WRITTEN = "# Mine.\nport = 9000  # the usual one is taken\n\n[judge]\n# Be sure.\ngate = 0.8\n"


@pytest.mark.parametrize("saved", [WRITTEN, "\ufeff" + WRITTEN.replace("\n", "\r\n")])
def test_an_edit_changes_one_value_and_keeps_the_comments(home, say, saved):
    (home / "config.toml").write_bytes(saved.encode())
    say("config", "set", "port", "9001")
    say("config", "set", "judge.gate", "0.7")
    expected = saved.removeprefix("\ufeff").replace("9000", "9001").replace("0.8", "0.7")
    assert (home / "config.toml").read_bytes() == expected.encode()


def test_values_take_their_types_and_can_be_unset(home, say):
    (home / "config.toml").write_text(WRITTEN)
    say("config", "set", "store_bodies", "true")
    say("config", "set", "apply", "safe, route")
    say("config", "set", "codec.exclude_commands", 'git log,echo "a"\n[x]')
    say("config", "unset", "port")
    now = say("config", "--json")
    assert (now["store_bodies"], now["apply"], now["port"]) == (True, ["safe", "route"], 8787)
    assert now["codec.exclude_commands"] == ["git log", 'echo "a"\n[x]']
    assert say("config", "get", "apply") == "safe,route\n"


def test_the_list_names_each_source_and_hides_a_password(home, say, monkeypatch):
    (home / "config.toml").write_text(WRITTEN)
    monkeypatch.setenv("SCRIMP_STORE", "postgresql://me:hunter2@db/scrimp")
    say("config", "set", "gateway.token", "hunter3")
    listed = say("config")
    assert "hunter" not in listed
    assert "9000  (from config.toml)" in listed and "me:***@db/scrimp  (from SCRIMP_STORE)" in listed


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("set prot 1", "did you mean port"),
        ("set port many", "port: it takes a whole number"),
        ("set port -1", "at least 0 and at most 65535"),
        ("set gates.finish on", "one of apply, observe, off"),
        ("set recovery tool", "one of mcp, shell, none"),
        ("set store_bodies yes", "true or false"),
        ("set holdout 10", "such as 0.1"),
        ("set upstreams.openai api.example.com", "starts with http://"),
        ("set store scrimp.db", "must be a URL"),
        ("set route.fast hiaku", "unknown model 'hiaku'"),
        ("get keepalive", "keepalive.on_subscription or keepalive.max_loss_usd"),
        ("set apply everything", "unknown feature"),
        ("set guard.rules x", "guard.rules: it takes a table"),
        ("set port", "KEY VALUE"),
        ("unset nothing", "no setting"),
    ],
)
def test_a_bad_edit_gets_one_line_and_changes_nothing(home, say, words, named):
    (home / "config.toml").write_text(WRITTEN)
    [line] = say("config", *words.split(), status=1).splitlines()
    assert named in line and (home / "config.toml").read_text() == WRITTEN


@pytest.mark.parametrize("words", ["config", "config set port 1", "setup claude", "purge --older-than 1d"])
def test_a_file_that_does_not_parse_is_named_with_its_line_and_left(home, say, words):
    (home / "config.toml").write_text("port = 1\nbudget = = 2\n")
    [line] = say(*words.split(), status=1).splitlines()
    assert str(home / "config.toml") in line and "line 2" in line
    assert (home / "config.toml").read_text() == "port = 1\nbudget = = 2\n"


def test_a_holdout_is_written_as_on_the_command_line(say):
    say("config", "set", "holdout", "10%")
    assert say("config", "get", "holdout") == "0.1\n"


def test_a_killed_proxy_is_not_said_to_be_running(home, say):
    (home / "proxy.json").write_text('{"pid": 0, "port": 0}')
    assert "running proxy" not in say("config", "set", "port", "9001")


def test_a_misspelt_key_can_be_removed(home, say):
    (home / "config.toml").write_text("prot = 1\n")
    say("config", "unset", "prot")
    say("config")


def test_a_bad_value_in_the_file_is_told_what_the_setting_takes(home, say):
    (home / "config.toml").write_text('[judge]\nurl = "localhost:9000"\n')
    assert "`judge.url` takes a URL that starts with" in say("config", status=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_file_is_read_as_windows_saves_it_and_can_be_changed(home, say, encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""  # the other codecs write their own
    (home / "config.toml").write_bytes(
        f'{mark}[codec]\r\nexclude_commands = ["größe €"]\r\n'.encode(encoding)
    )
    assert say("config", "get", "codec.exclude_commands") == "größe €\n"
    say("config", "set", "port", "9001")
    assert say("config", "get", "codec.exclude_commands") == "größe €\n"


def test_a_removed_setting_stops_nothing_and_can_be_unset(home, say, monkeypatch):
    (home / "config.toml").write_text("[compact]\nask_provider = true\n")
    (home.parent / ".scrimp.toml").write_text("[compact]\nask_provider = true\n")
    monkeypatch.setenv("SCRIMP_COMPACT_ASK_PROVIDER", "true")
    say("config", "set", "port", "9001")
    assert say("config", "get", "port") == "9001\n"
    assert "was removed" in say("config", "set", "compact.ask_provider", "true", status=1)
    say("config", "unset", "compact.ask_provider")
    assert "ask_provider" not in (home / "config.toml").read_text()


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("holdout", "10%", 0.1),
        ("judge.gate", "75 %", 0.75),
        ("apply", "safe", ["safe"]),
        ("codec.exclude_tools", "Bash, Grep", ["Bash", "Grep"]),
        ("recovery", "Shell", "shell"),
        ("store_bodies", "True", True),
        ("port", " 9001", 9001),
    ],
)
def test_a_file_a_variable_and_set_accept_the_same(home, say, monkeypatch, key, typed, meant):
    (home / "config.toml").write_text(f'{key} = "{typed}"\n')
    assert say("config", "get", key, "--json") == meant
    (home / "config.toml").unlink()
    say("config", "set", key, typed)
    assert say("config", "get", key, "--json") == meant
    (home / "config.toml").unlink()
    monkeypatch.setenv(variable_for(key), typed)
    assert say("config", "get", key, "--json") == meant


@pytest.mark.parametrize(
    ("key", "item", "meant"),
    [
        ("codec.exclude_tools", "Bash,Grep", ["Bash", "Grep"]),
        ("codec.exclude_commands", "terraform,git log", ["terraform", "git log"]),
        ("codec.exclude_commands", "git log,make", ["git log,make", "git log", "make"]),
        ("guard.allow_commands", "rm -rf a,b", ["rm -rf a,b"]),
    ],
)
def test_a_comma_splits_an_item_but_never_widens_an_allowed_command(home, say, key, item, meant):
    (home / "config.toml").write_text(f'{key} = ["{item}"]\n')
    assert say("config", "get", key, "--json") == meant


def test_a_deeply_nested_file_gets_one_line(home, say):
    (home / "config.toml").write_text("a = " + "[" * 600 + "]" * 600)
    [line] = say("config", status=1).splitlines()
    assert "nested too deeply" in line


@pytest.mark.parametrize(("url", "kept"), [("https://a.invalid/v2", "KEY"), ("https://b.invalid", None)])
def test_a_judges_key_does_not_follow_the_url_to_another_origin(home, say, monkeypatch, url, kept):
    (home / "config.toml").write_text('[judge]\nurl = "https://a.invalid"\nkey_variable = "KEY"\n')
    monkeypatch.setenv("SCRIMP_JUDGE_URL", url)
    assert say("config", "get", "judge.key_variable", "--json") == kept
    say("config", "set", "judge.url", url)
    assert say("config", "get", "judge.key_variable", "--json") == kept


def test_lines_may_end_in_a_bare_carriage_return(home, say):
    (home / "config.toml").write_bytes(b"# Mine.\rport = 9001\r")
    assert say("config", "get", "port") == "9001\n"
