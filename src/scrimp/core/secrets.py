"""Recognise secrets in text, and the files that hold them.

Every pattern starts with a literal, which `re` finds quickly, and none scans far before it fails.
So the time is linear in the text.
"""

import re
from collections.abc import Iterator

from scrimp.core.text import to_bytes

Span = tuple[int, int]

# A key's prefix, and the pattern of what follows it.
_KEY_FORMATS = {
    "sk-": r"(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|(?=[\w-]{0,40}\d)(?:\w{1,8}-)?\w{20}[\w-]*)",
    "sk_": r"(?:live_|test_)?[A-Za-z0-9]{16,}",  # Stripe
    "rk_": r"(?:live|test)_\w{16,}",
    "gsk_": r"\w{40,}",
    "whsec_": r"[\w+/]{24,}",
    "xai-": r"\w{40,}",
    "pplx-": r"\w{40,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "r8_": r"[A-Za-z0-9]{30,}",  # Replicate
    "AIza": r"[\w-]{30,}",  # Google
    "ya29.": r"[\w.-]{20,}",
    "GOCSPX-": r"[\w-]{20,}",
    "AKIA": r"[A-Z0-9]{16}\b",  # AWS
    "ASIA": r"[A-Z0-9]{16}\b",
    "ABSK": r"[\w+/]{60,}",
    "gh": r"[pousr]_[A-Za-z0-9]{30,}",
    "github_pat_": r"\w{30,}",
    "glpat-": r"[\w-]{20,}",
    "xox": r"[abeprs]-\d[\w-]{16,}",  # Slack
    "xapp-": r"\d-[\w-]{16,}",
    "hooks.slack.com/": r"services/[\w/]{30,}",
    "npm_": r"[A-Za-z0-9]{36,}",
    "pypi-": r"AgE[\w-]{30,}",
    "dckr_pat_": r"[\w-]{20,}",
    "dop_v1_": r"\w{40,}",  # DigitalOcean
    "hvs.": r"[\w-]{24,}",  # Vault
    "lin_api_": r"\w{30,}",  # Linear
    "shpat_": r"\w{30,}",  # Shopify
    "SG.": r"[\w-]{22}\.[\w-]{30,}",  # SendGrid
    "AGE-SECRET-KEY-": r"\w{40,}",
    "eyJ": r"[\w-]{8,400}+\.[\w-]{8,}+\.[\w-]{8,}",  # a JSON Web Token
}
# A prefix starts a word, or follows an escaped line break or a colour code.
_KEYS = [
    re.compile(rf"{start}(?:(?<![A-Za-z0-9]{start})|(?<=\\[nt]{start})|(?<=\dm{start})){rest}".encode())
    for start, rest in zip(map(re.escape, _KEY_FORMATS), _KEY_FORMATS.values(), strict=True)
]
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END|\Z)")

# These are searched for in lower case.
_URL_PASSWORD = re.compile(rb"://[^\s/:@\"']{0,100}+:([^\s/@\"']{3,200}+)@")
_AUTHORIZATION = [
    re.compile(scheme + rb" ([\w.~+/=-]{12,})") for scheme in (rb"bearer", rb": basic", rb": token")
]
_ASSIGNMENTS = [
    re.compile(
        word + rb"[\w-]{0,24}+(?:\\?[\"'])?\]?(?::\s?(?:str|string))?"
        rb"(?P<sign>[ \t]{0,40}+(?::=|=>|[:=])[ \t]{0,40}+)(?P<quote>\\?[\"'`])?"
        rb"(?P<value>[^\s\"'`\\,;]{6,200}+)"
    )
    for word in (rb"key", rb"token", rb"secret", rb"pass", rb"pwd", rb"credential", rb"auth", rb"cookie")
]
_NAME_START = re.compile(rb"[\w-]*\Z")
_WORD = re.compile(rb"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_STAGE = rb"( (prod|production|live|dev|staging|old|new|value|base))?$"
_PASSWORD_NAME = re.compile(rb"(password|passwd|passphrase|(?<=\w )(pass|pwd))" + _STAGE)
_SECRET_NAME = re.compile(
    rb"((?<!page )(?<!next )token|secret|credentials?|\bauth|authorization|cookie"
    rb"|(api|access|account|private|secret|signing|encryption|master|license|client) ?key( data)?)" + _STAGE
)
_KEY_VARIABLE = re.compile(rb"[A-Z0-9_]+(?<!PUBLIC)(?<!CACHE)_KEY")
_REFERENCE = re.compile(rb"^[$%<{\[(*&~.]|^/[a-z]+/|\$\{|\{\{|\.\.\.|\*\*\*|://|^[A-Za-z_][\w.:?!]*[(\[<]")
_PLACEHOLDER = re.compile(
    rb"(?i)example|sample|dummy|fake|mock|test|your|xxx|change.?(me|this)|placeholder|redacted"
    rb"|^(my.?)?(pass(word|wd)?|secret|token|postgres|string|false|required|undefined)$"
)
_IDENTIFIER = re.compile(rb"[A-Za-z_]++\d{0,3}[A-Za-z_]*+((\.|::|->)\w+)*[)}\]:]*")
_LETTER_THEN_DIGIT = re.compile(rb"[A-Za-z]\d")

_SECRET_FILE = re.compile(
    r"(?:^|/)(?:\.env(?:rc)?(?:[.*_-][^/]*)?|(?!process\.|import\.meta\.)[^/]+\.(?-i:env)|\.dev\.vars"
    r"|[._]netrc|\.(?:npmrc|pypirc|pgpass|my\.cnf|htpasswd|git-credentials|vault-token|s3cfg)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)|[^/]+\.(?:pem|key|p12|pfx|tfvars|tfstate)|kubeconfig"
    r"|(?:[^/]*[._-])?(?:secrets?|credentials|creds)\.(?:json|ya?ml|toml|ini|txt|properties)"
    r"|\.(?:aws|cargo|gem)/credentials|\.kube/config|\.docker/config\.json|gh/hosts\.yml"
    r"|(?:\.codex|opencode)/auth\.json|proc/[^/]+/environ|run/secrets/[^/]+)$",
    re.IGNORECASE,
)
_TEMPLATE_FILE = re.compile(r"(?:^|[._-])(?:example|sample|template|tmpl|dist|d\.ts)(?:\.|$)", re.IGNORECASE)
_PATH_END = 200  # characters


def holds_secret(text: str) -> bool:
    return any(_secrets_in(to_bytes(text)))


def without_secrets(text: str) -> str:
    """The text with each secret overwritten by asterisks. Its lines stay where they were."""
    data = to_bytes(text)
    masked = bytearray(data)
    for start, end in _secrets_in(data):
        masked[start:end] = b"\n".join(b"*" * len(line) for line in data[start:end].split(b"\n"))
    return text if masked == data else masked.decode(errors="replace")


def is_secret_file(path: str) -> bool:
    """Whether a file of this name exists to hold secrets, as `.env` does and `.env.example` does not."""
    path = path[-_PATH_END:].replace("\\", "/")
    return bool(_SECRET_FILE.search(path)) and not _TEMPLATE_FILE.search(path.rpartition("/")[2])


def _secrets_in(data: bytes) -> Iterator[Span]:
    for pattern in (*_KEYS, _PRIVATE_KEY):
        yield from (found.span() for found in pattern.finditer(data))
    lower = data.lower()
    for found in _URL_PASSWORD.finditer(lower):
        if not _is_stand_in(found[1]):
            yield found.span(1)
    for pattern in _AUTHORIZATION:
        yield from (found.span(1) for found in pattern.finditer(lower) if _looks_random(found[1]))
    for pattern in _ASSIGNMENTS:
        for found in pattern.finditer(lower):
            if _assigns_secret(data, found):
                yield found.span("value")


def _assigns_secret(data: bytes, found: re.Match[bytes]) -> bool:
    """The more a name says, the less its value has to look like a secret."""
    value = data[found.start("value") : found.end("value")]
    before = _NAME_START.search(data[max(0, found.start() - 24) : found.start()])
    name = (before[0] if before else b"") + data[found.start() : found.start("sign")].partition(b":")[0]
    words = b" ".join(_WORD.findall(name)).lower()
    is_password = bool(_PASSWORD_NAME.search(words))
    if _REFERENCE.search(value):
        return False
    if not is_password and not _SECRET_NAME.search(words):
        return bool(_KEY_VARIABLE.match(name)) and words.endswith(b" key") and _looks_random(value)
    if _looks_random(value):
        return True
    is_count = words.endswith(b"token") and value.isdigit() and len(value) < 10
    if is_count or _is_stand_in(value):
        return False
    is_variable = name.isupper() and found["sign"] == b"="
    return is_variable or (is_password and bool(found["quote"] or not _IDENTIFIER.fullmatch(value)))


def _is_stand_in(value: bytes) -> bool:
    return bool(_REFERENCE.search(value) or _PLACEHOLDER.search(value))


def _looks_random(value: bytes) -> bool:
    """Names seldom go from letters to digits twice, or change their case at every few letters."""
    if len(value) < 8:
        return False
    return len(_LETTER_THEN_DIGIT.findall(value)) >= 2 or (
        len(value) >= 16 and 3 * len(_WORD.findall(value)) > len(value)
    )
