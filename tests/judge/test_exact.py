import pytest

from scrimp.core.questions import Choice, YesNo
from scrimp.judge.exact import Exact, is_prime


def settle(state, question):
    answer = Exact().ask(state, {"q": question}).get("q")
    return answer and answer.choice


@pytest.mark.parametrize(
    ("state", "question", "truth"),
    [
        ("17", "Is it prime?", True),
        ("The number is 91.", "Is this number prime?", False),
        ("91", "is this a composite number", True),
        ({"count": 17}, "Is `count` a prime number?", True),
        ("18", "Is the given number in the state odd?", False),
        ("1", "Is it composite?", False),
        ({"n": -4}, "Is n even?", True),
        ({"number": 7}, "The number is not odd.", False),
        ({"text": "number 12"}, "Is the number divisible by 4?", True),
        ("retries: 12", "Is it a multiple of 5?", False),
        ("anything at all", "Is 9.11 greater than 9.9?", False),
        ({"a": 3, "b": 5}, "Is a less than or equal to b?", True),
        ("x = 3, y = 3.0", "x == y", True),
        ("\ufeff9007199254740993\r\n", "Is it odd?", True),
    ],
)
def test_plain_arithmetic_is_answered_with_certainty(state, question, truth):
    assert Exact().ask(state, {"q": YesNo(question)})["q"].yes == truth


@pytest.mark.parametrize(
    ("state", "question"),
    [
        ("3 and 4", "Is it even?"),
        ({"a": 3, "b": 4}, "Is the number even?"),
        ("The number is one more than 7", "Is the number even?"),
        ("The number is not 7", "Is the number odd?"),
        ("minus 3", "Is it greater than 0?"),
        ("1,234", "Is it even?"),
        ("2.5", "Is it even?"),
        ("12", "Is it divisible by 0?"),
        ("12", "Is it even possible?"),
        ("12", "Is its successor even?"),
        ("12", "Is it even and greater than 20?"),
        ("n = 3", "Is x odd?"),
        ({"version": "3.10"}, "Is it greater than 3.9?"),
        ("Amazon charged me 15 dollars", "Is it prime?"),
        ("9" * 5000, "Is it prime?"),
    ],
)
def test_anything_that_could_be_read_two_ways_is_left_alone(state, question):
    assert settle(state, YesNo(question)) is None


@pytest.mark.parametrize(
    ("state", "question", "labels", "right"),
    [
        ("10", "Is it even or odd?", ["odd", "even"], "even"),
        ("10", "Is it even or odd after adding 1?", ["odd", "even"], None),
        ("1", "Prime or composite?", ["prime", "composite"], None),
        ("13", "Is it prime?", ["No", "Yes"], "Yes"),
        ("", "Which is the largest?", ["9.9", "9.11", "-20"], "9.9"),
        ("", "Which is smaller?", ["2", "2.0"], None),
        ("whatever", "Pick", ["only"], "only"),
    ],
)
def test_choices(state, question, labels, right):
    assert settle(state, Choice(question, dict.fromkeys(labels))) == right


def test_primality_agrees_with_trial_division_and_claims_nothing_unproven():
    for number in range(-2, 3000):
        assert is_prime(number) == (number > 1 and all(number % d for d in range(2, number)))
    assert is_prime(3215031751) is False  # fools the first four bases
    assert is_prime(2**61 - 1) is True
    assert is_prime(2**127 - 1) is None
