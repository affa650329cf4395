import pytest

from scrimp.core.connection import is_unencrypted_remote


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://localhost:1", False),
        ("http://127.0.0.2:1/v1", False),
        ("http://[::1]:1", False),
        ("https://judge.invalid", False),
        ("http://judge.invalid", True),
        ("http://192.0.2.1:1", True),
        ("http://127.0.0.1.invalid", True),
        ("http://localhost@judge.invalid", True),
    ],
)
def test_plain_http_counts_as_unencrypted_only_beyond_this_machine(url, expected):
    assert is_unencrypted_remote(url) is expected
