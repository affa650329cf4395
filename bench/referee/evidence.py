"""What each recorded step took from earlier tool results, and which hidden lines nobody would miss.

A step's evidence is every line and every distinctive word that the model wrote and that, until then, stood
only in tool results. A proxy that hides it forces a recovery. None of this uses the codec's own patterns,
which it has to judge.
"""

import re
from collections.abc import Iterator

from referee.blocks import text_of
from referee.recording import Recording

_MIN_LINE_LENGTH = 20
_MAX_LINE_LENGTH = 2000
_MAX_FOLDERS = 20
# Identifiers and file names, not prose: an underscore, an inner capital, a digit or an inner dot.
_WORD = re.compile(r"[A-Za-z_][\w.\-]{4,80}\w")
_DISTINCTIVE = re.compile(r"[_\d.]|[a-z][A-Z]")
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_NOISE = re.compile(
    r"^\s*(?:ok\s|\?\s.*no test files|=== (?:RUN|PAUSE|CONT|NAME)|--- PASS|PASS\b|\(pass\)"
    r"|[\u2713\u2714\u221a]"
    r"|(?:go: )?(?:[Dd]ownload(?:ing|ed)|Compiling|Collecting|Checking|Unpacking"
    r"|Requirement already satisfied) "
    r"|> Task :\S+(?: [A-Z-]+)?$(?<!FAILED)|\[INFO\] (?:Download|Running |Building |---)"
    r"|Passed |Restored |\S+ -> \S+\.dll$)"
    r"|\bh1:|\bsha(?:256|512)[-:]|\"resolved\": |\bchecksum = "  # lock files
    r"|\bPASSED\b|\.\.\. ok$|\.{3,}\s+\[ *\d+%\]$"
)
_MARGIN = re.compile(r"^(?:[+\- ]|\S*[/.]\S*?(?:-\d+-|:(?:\d+:)?))")  # of a diff, or of a search hit
# What CI, Compose and Turborepo put before each line.
_STAMP = re.compile(r"^(?:.*?\d{4}-\d\d-\d\dT[\d:.]+Z |[\w.-]+ +\| |[\w@/-]+:[\w-]+: )")
_LINE_NUMBER = re.compile(r"^\s*(?:[\w./\-]+[:\-])?\d+[:\-\t|\u2192] ?")


def evidence_by_step(recording: Recording) -> Iterator[dict[str, str]]:
    """For each reply, map what it quotes to the newest tool result that holds it."""
    said = recording.system
    results: list[str] = []
    for message in recording.messages:
        blocks = message["content"]
        written = "\n".join(text_of(block) for block in blocks if block["type"] != "tool_result")
        if message["role"] == "assistant":
            fresh = (quote for quote in _quotable(written) if quote not in said)
            sources = {quote: next((one for one in results[::-1] if quote in one), "") for quote in fresh}
            yield {quote: result for quote, result in sources.items() if result}
        said += "\n" + written
        results += [text_of(block) for block in blocks if block["type"] == "tool_result"]


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def lines_of(text: str) -> set[str]:
    """Return the lines long enough to be told apart, with their indentation but no colour or number."""
    lines = (_LINE_NUMBER.sub("", line).rstrip() for line in without_colour(text).splitlines())
    return {line for line in lines if len(line.lstrip()) >= _MIN_LINE_LENGTH}


def is_noise(line: str) -> bool:
    """Whether it is a passing test, a routine build step or a minified line, which no reader asks for."""
    if len(line) > _MAX_LINE_LENGTH:
        return line[0] not in "[{" and line.count(" ") < len(line) / 12
    return bool(_NOISE.search(line) or _NOISE.search(_STAMP.sub("", line)))


def is_shown(line: str, visible: str) -> bool:
    """Whether the line is there: whole, without its margin, or as a path under its folder."""
    if visible.rfind(line) >= 0 or visible.rfind(_MARGIN.sub("", line)) >= 0:  # new text is at the end
        return True
    slashes = [at for at, letter in enumerate(line) if letter == "/"] if " " not in line else []
    return any(line[at + 1 :] in visible and line[:at] in visible for at in slashes[:_MAX_FOLDERS])


def _quotable(text: str) -> list[str]:
    words = (word for word in _WORD.findall(text) if _DISTINCTIVE.search(word))
    return sorted({*(line.lstrip() for line in lines_of(text)), *words})
