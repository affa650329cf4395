import random
from statistics import fmean

import pytest

from scrimp.reports.saving import compare


def simulated(saving, trials=1000):
    """Costs have a long tail, and a tenth of 400 threads is held out."""
    draw = random.Random(1)
    for _ in range(trials):
        costs = [draw.lognormvariate(0, 1.1) for _ in range(400)]
        yield compare([(1 - saving) * cost for cost in costs[40:]], costs[:40])


@pytest.mark.parametrize("saving", [0, 0.15, -0.3])
def test_the_interval_covers_the_true_saving_about_95_times_in_100(saving):
    assert 0.93 < fmean(found.low_share <= saving <= found.high_share for found in simulated(saving)) < 0.975


def test_nothing_is_reported_as_nothing_and_a_large_saving_is_found():
    assert fmean(found.verdict == "no_difference" for found in simulated(0)) > 0.93
    assert fmean(found.verdict == "lower" for found in simulated(0.6, trials=100)) > 0.9


def test_too_few_threads_give_no_interval():
    assert compare([1.0] * 500, [2.0] * 19) is None
    assert compare([0.0] * 50, [0.0] * 50) is None
