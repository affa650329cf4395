"""The fuzz targets, briefly and seeded: good inputs with their bytes, or one of their values, spoilt."""

import json

import pytest
from faults import examples
from faults.targets import TARGETS
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

seeded = settings(
    max_examples=100, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
PIECES = (
    b"",
    b'"',
    b"\\",
    b"\r",
    b"\n",
    b"\n\n",
    b"[",
    b"}",
    b",",
    b"\xff",
    b"\xed\xa0\xbd",
    b"0",
    b" " * 4090,
)
ODD_VALUES = (None, True, -1, 10**400, float("nan"), "", "\ud83d", [], [None], [[]], {}, {"type": []})
SHAPED = {
    "requests": (examples.REQUESTS, examples.as_json),
    "streams": (examples.STREAMS, examples.as_stream),
    "transcripts": (examples.TRANSCRIPTS, examples.as_rows),
}


@pytest.mark.parametrize("target", TARGETS)
@seeded
@given(st.randoms(use_true_random=True))
def test_spoilt_bytes(target, random):
    data = random.choice(examples.EXAMPLES[target])
    for _ in range(random.randrange(4)):
        at = random.randint(0, len(data))
        data = data[:at] + random.choice(PIECES) + data[at + random.choice((0, 0, 1, 9)) :]
    TARGETS[target](data)


def members(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from members(value[key])


@pytest.mark.parametrize("target", SHAPED)
@settings(seeded, max_examples=300)
@given(st.randoms(use_true_random=True))
def test_a_value_of_another_type(target, random):
    values, write = SHAPED[target]
    value = json.loads(json.dumps(random.choice(values)))
    for holder, key in random.sample(list(members(value)), 2):
        holder[key] = random.choice(ODD_VALUES)
    TARGETS[target](write(value))
