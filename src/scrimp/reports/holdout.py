"""What the holdout measured: the mean thread of one arm against the mean thread of the other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import StrEnum

from scrimp.core.exchanges import Arm
from scrimp.reports.model import Comparison, Holdout
from scrimp.store.ledger import DrawnThread

FEWEST_THREADS = 20  # in each arm
_T_95 = 2.02  # Student's t at the fewest threads; with more it falls only to 1.96


class Verdict(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"
    NO_DIFFERENCE = "no_difference"


def measure(threads: Sequence[DrawnThread]) -> Holdout | None:
    """None where no thread was held out. A title or a token count alone is no thread."""
    worked = [thread for thread in threads if thread.steps]
    if all(thread.arm == Arm.EDITED for thread in worked):
        return None
    priced = [thread for thread in worked if not thread.unpriced]
    edited, held = ([t for t in priced if t.arm == arm] for arm in (Arm.EDITED, Arm.HELD_OUT))
    return Holdout(
        edited_threads=len(edited),
        held_out_threads=len(held),
        unpriced_threads=len(worked) - len(priced),
        cost=compare([t.cost_usd for t in edited], [t.cost_usd for t in held]),
        steps=compare([t.steps for t in edited], [t.steps for t in held]),
    )


def compare(edited: Sequence[float], held_out: Sequence[float]) -> Comparison | None:
    """The interval is that of the logarithm of the ratio of means.

    A few threads hold most of the cost, and a small arm that has drawn none of them looks steadier
    than it is. So both arms are given the relative spread of all the threads together.
    """
    arms = (edited, held_out)
    if min(map(len, arms)) < FEWEST_THREADS or min(map(sum, arms)) <= 0:
        return None
    means = [sum(arm) / len(arm) for arm in arms]
    squares = sum((one / mean - 1) ** 2 for arm, mean in zip(arms, means, strict=True) for one in arm)
    spread = squares / (len(edited) + len(held_out) - 2)
    reach = math.exp(_T_95 * math.sqrt(spread * (1 / len(edited) + 1 / len(held_out))))
    ratio = means[0] / means[1]
    saved, low, high = (round(1 - bound, 6) for bound in (ratio, ratio * reach, ratio / reach))
    verdict = Verdict.LOWER if low > 0 else Verdict.HIGHER if high < 0 else Verdict.NO_DIFFERENCE
    return Comparison(round(means[0], 6), round(means[1], 6), saved, low, high, verdict.value)
