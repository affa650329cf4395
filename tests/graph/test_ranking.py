import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scrimp.core.errors import ScrimpError
from scrimp.graph import Symbol


@pytest.mark.parametrize(
    ("query", "path", "symbol"),
    [
        (
            "delivery estimates are wrong",
            "shop/shipping.go",
            Symbol("EstimateDeliveryDays", "function", 3, 5),
        ),
        ("validating session cookies", "web/login.ts", Symbol("validateSessionCookie", "function", 1, 3)),
        ("when do gift vouchers expire", "docs/guide.md", Symbol("Gift vouchers", "heading", 3, 5)),
        ("refunds[].amount_cents", "data/day.json", Symbol("refunds[].amount_cents", "key", 1, 1)),
        ("round_half_even", "shop/money.py", Symbol("round_half_even", "function", 1, 2)),
        ("Cart.total", "shop/cart.py", Symbol("total", "method", 8, 11)),
        ("Invoice::total", "shop/invoice.py", Symbol("total", "method", 2, 3)),
    ],
)
def test_the_first_match_is_the_file_and_its_symbol(shop, query, path, symbol):
    first = shop.rank(query).matches[0]
    assert (first.path, first.symbols[0]) == (path, symbol)


def test_a_test_comes_first_only_when_asked_for(shop):
    assert shop.paths("add item to cart")[0] == "shop/cart.py"
    assert shop.paths("tests of add item")[0] == "tests/test_cart.py"


@pytest.mark.parametrize(
    ("suffix", "trace"),
    [
        ("py", 'File "/srv/app/a.py", line 3, in run\nFile "/srv/app/b.py", line 9, in run'),
        ("py", 'File "C:\\srv\\app\\a.py", line 3, in run\r\nFile "C:\\srv\\app\\b.py", line 9, in run'),
        ("js", "at run (/srv/app/b.js:9:1)\nat run (/srv/app/a.js:3:1)"),
    ],
)
def test_the_innermost_frame_comes_first(project, suffix, trace):
    project.write({f"app/{name}.{suffix}": "run()\n" for name in "abc"})
    matches = project.rank(f"It crashes on start\n{trace}").matches
    assert [match.path for match in matches] == [f"app/{name}.{suffix}" for name in "bac"]
    assert ["in the traceback" in match.why for match in matches] == [True, True, False]


def test_a_link_names_a_file_but_a_namesake_elsewhere_does_not(shop):
    assert "named in" in shop.rank("see https://example.org/blob/main/shop/money.py#L2").matches[0].why
    assert "named in" not in shop.rank("see /usr/lib/babel/money.py").matches[0].why


def test_word_order_counts(project):
    project.write({"a.py": "# basket, empty price\n", "b.py": "# price, empty basket\n", "c.py": "# other\n"})
    assert project.paths("price an empty basket")[0] == "b.py"


def test_what_the_best_match_calls_is_lifted(project):
    project.write(
        {
            "checkout.py": "def checkout_total():\n    return zeta()\n",
            "a.py": "def alpha():\n    return total\n",
            "z.py": "def zeta():\n    return total\n",
        }
    )
    assert project.paths("checkout total") == ["checkout.py", "z.py", "a.py"]


def test_a_greeting_is_not_the_title(shop):
    assert shop.rank("Hi!\n\nCart.total says: cannot price an empty basket").confident


@pytest.mark.parametrize(
    "turn", ["thanks, now commit it", "total", "what is the total mass of the moon in tons"]
)
def test_small_talk_is_not_confident(shop, turn):
    assert not shop.rank(turn).confident


def test_a_tie_is_not_confident(project):
    code = "def expire_gift_voucher():\n    pass\n"
    assert project.write({"a.py": code}).rank("expire gift voucher").confident
    assert not project.write({"b.py": code, "c.py": code}).rank("expire gift voucher").confident


def test_a_query_saved_on_windows_ranks_the_same(shop):
    issue = "Cart.total is wrong\n\n```\nround_half_even(2.5)\n```\nsee shop/invoice.py\n"
    assert shop.rank("\ufeff" + issue.replace("\n", "\r\n")) == shop.rank(issue)


def test_an_overlong_query_is_refused(shop):
    with pytest.raises(ScrimpError, match="longer than 200,000"):
        shop.rank("cart " * 50_000)


PIECES = [
    "cart",
    "Cart.total",
    "shop/",
    ".py",
    ":1",
    " OR ",
    "NEAR(",
    '"',
    "*",
    "^",
    "\0",
    "\ud800",
    "\n",
    "```",
]


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join))
def test_any_text_is_a_query(shop, query):
    scores = [match.score for match in shop.rank(query).matches]
    assert scores == sorted(scores, reverse=True)
    assert all(score > 0 for score in scores)


def test_a_number_is_found(shop):
    shop.write(
        {
            "retry.py": "def wait(reply):\n    return reply.status == 429\n",
            "serve.sh": "listen 8000\n",
            "status.txt": "503\n",
        }
    )
    assert [shop.paths(number) for number in ("429", "8000", "800")] == [["retry.py"], ["serve.sh"], []]
    assert shop.paths("503") == ["status.txt"]
