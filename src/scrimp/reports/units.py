"""Numbers as people read them."""

from __future__ import annotations


def dollars(amount: float | None, digits: int = 0) -> str:
    if amount is None:
        return "unknown"
    digits = digits or (4 if 0 < abs(amount) < 0.1 else 2)
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{digits}f}"


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{round(100 * share, 1) + 0.0:.1f}%"  # adding 0.0 drops a "-0.0"


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"
