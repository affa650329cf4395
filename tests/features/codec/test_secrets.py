"""A result that may hold a secret is left whole, and so never stored."""

import pytest
from support.clients import build_log

from scrimp.core.secrets import holds_secret, without_secrets

RANDOM = (
    "q7Zx9Kv2Mw4Rt8Yb3Nc6Hd5Jf1Lg0PsAeUiOoTnW"  # keys are put together here, so that no scanner reports them
)
SECRETS = [
    f"using sk-ant-api03-{RANDOM}",
    f"sk-{RANDOM}",
    f'"log": "start\\nsk-proj-{RANDOM}"',
    f"\x1b[32mghp_{RANDOM}\x1b[0m",
    f"AIza{RANDOM}",
    f"AKIA{RANDOM[:16].upper()}",
    f"xoxb-123-{RANDOM}",
    f"sk_live_{RANDOM}",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{RANDOM}",
    f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}",
    "connecting to postgres://shop:hunter2@db/shop",
    f"> Authorization: Bearer {RANDOM}",
    "DB_PASSWORD=correcthorse",
    "export GITHUB_TOKEN=wvxq3j8p5z1",
    "SERVICE_7_KEY=qzxv9k2m7w47",
    f'{{\\"clientSecret\\": \\"{RANDOM}\\"}}',
    f"aws_secret_access_key = {RANDOM}",
    f"GET /v1?api_key={RANDOM}",
    'password: str = "Tr0ub4dor&3"',
    "  password: s3cr3t-pw",
]
ORDINARY = [
    "token = tokens.next_token()",
    "password = args.password",
    "api_key = os.environ['API_KEY']",
    "password: Optional[str] = None",
    "secret: ${{ secrets.DEPLOY }}",
    "API_KEY=your-key-here",
    "postgres://user:${PASSWORD}@db",
    "http://localhost:8080/a@b",
    '"max_tokens": 1000000',
    f'"cache_key": "{RANDOM}", "next_page_token": "{RANDOM}"',
    "--- PASS: TestSha256Base64 (0.00s)",
    "MAX_TOKEN=100000",
    "PWD=/home/ann/shop",
    "task-7f3a9c2e1b8d4f6a0c5e7d9b3a1f8c2e",
    'TOKEN_HEADER = "x-session-token"',
]


@pytest.mark.parametrize("line", SECRETS)
def test_a_result_with_a_secret_is_left_whole(client, engine, line):
    output = f"{build_log()}\n{line}\n"
    assert client.run(output) == output
    assert engine.decisions("codec")[-1]["reason"] == "secret"
    masked = without_secrets(output)
    assert (holds_secret(masked), masked.count("\n")) == (False, output.count("\n"))


def test_ordinary_source_and_logs_hold_none():
    assert list(filter(holds_secret, ORDINARY)) == []


@pytest.mark.parametrize(
    ("tool", "arguments", "is_whole"),
    [
        ("Read", {"file_path": "/shop/.env"}, True),
        ("read", {"path": "C:\\shop\\.env.production:1-400"}, True),
        ("mcp__files__fetch", {"targets": ["deploy/prod.env"]}, True),
        ("Bash", {"command": "cd shop && sort < .env.local"}, True),
        ("Bash", {"command": "python -c \"print(open('.env').read())\""}, True),
        ("shell", {"command": ["bash", "-lc", "cat ~/.aws/credentials"]}, True),
        ("Bash", {"command": "env | sort"}, True),
        ("Bash", {"command": "docker exec api printenv"}, True),
        ("Bash", {"command": "kubectl -n shop get secret db -o yaml"}, True),
        ("Bash", {"command": "make --file .env.example"}, False),
        ("Bash", {"command": "grep -rn event.key"}, False),
        ("Bash", {"command": "rg -n -A 3 'c.env' src"}, False),
        ("Bash", {"command": "rg -g '!.env*' port"}, False),
        ("Grep", {"pattern": "c.env"}, False),
        ("Bash", {"command": "grep -n event.key prod.env"}, True),
        ("Bash", {"command": "grep -v 1 prod.env"}, True),
        ("Bash", {"command": "grep -ePIN prod.env"}, True),
        ("Bash", {"command": "rg -g '.env*' PIN"}, True),
        ("Bash", {"command": "env CI=1 make"}, False),
        ("Bash", {"command": "source .env && make", "description": "Build with .env"}, False),
        ("Bash", {"command": "node -e 'build(process.env)'"}, False),
    ],
)
def test_a_result_from_a_source_of_secrets_is_left_whole(client, engine, tool, arguments, is_whole):
    client.run(build_log(), tool=tool, **arguments)
    assert (engine.decisions("codec")[-1]["reason"] == "secret") == is_whole


@pytest.mark.parametrize("lines", ["./api/.env:3:PIN=1234", "api/.env\n3:PIN=1234", "+++ b/.env\n+PIN=1234"])
def test_a_search_or_diff_that_shows_such_a_file_is_left_whole(client, lines):
    output = f"{build_log()}\n{lines}\n"
    assert client.run(output) == output


@pytest.mark.parametrize("piece", ["key", "eyJ-", "://a:", "-----BEGIN PRIVATE KEY-----", "key=aaaaaa"])
def test_text_that_nearly_matches_everywhere_is_read_to_its_end(piece):
    """Square time would run into the tests' time limit."""
    assert RANDOM not in without_secrets(f"{piece * (1_000_000 // len(piece))} ghp_{RANDOM}")
