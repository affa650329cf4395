"""Mistakes in the data files would otherwise show only when a command reaches the rule."""

import re

import pytest

from scrimp.guard.paths import path_data
from scrimp.guard.rules import rulebook
from scrimp.guard.verdict import WARN_AT


@pytest.mark.parametrize("name", rulebook().rules)
def test_a_rule_can_fire(name):
    rule = rulebook().rules[name]
    assert rule.effect in path_data().effects if rule.effect else WARN_AT <= rule.score <= 1
    assert not re.search(rule.text or rule.sql or "x", "")


def test_every_scored_zone_can_be_named_in_a_reason():
    assert {zone for scores in path_data().effects.values() for zone in scores} <= set(path_data().zones)
