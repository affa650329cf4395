"""What the preset `max` saves, simulated on the recorded sizes and times of whole sessions.

    python bench/window.py TRACES/sessions.json.gz

No model runs, and no proxy. Each session keeps its recorded growth and pauses, and is billed again under a
policy. Both arms pay for their compactions, and for what the model reads again after each.
"""

import argparse
import gzip
import json
import statistics
import time
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from scrimp.agents.base import CompactionCost
from scrimp.agents.registry import agent_named
from scrimp.agents.tuning import cheapest_point
from scrimp.core.usage import Rates
from scrimp.providers.prices import PriceBook

HOUR, FOR_EVER = 3600, 1e8
REREAD_STEPS = 10  # over which the re-reading is spread
CODEC = 0.04  # of Claude Code's bill, as the referee measures it
# Tokens off each prompt, as counted in o200k tokens and scaled to Claude's: the tool gate and short skills,
# less the definitions of `expand` and `recall`.
GATE, SKILLS, OUR_TOOLS = (round(1.45 * tokens) for tokens in (3402, 1136, 250))


class Step(NamedTuple):
    at: float
    prompt: int
    output: int
    opens_turn: bool = False
    was_compacted: bool = False


@dataclass(frozen=True)
class Policy:
    rates: Rates
    cost: CompactionCost
    compact_at: int
    lifetime: int
    refresh_for: int = 0  # seconds of each pause; those after a session's last step are wasted
    goes_long: bool = False  # after the first lost cache, write for an hour and refresh for two
    trimmed: int = 0  # tokens off the prefix
    codec: float = 0  # share off the whole bill


class Session:
    """One session's bill under a policy."""

    def __init__(self, recorded: dict, policy: Policy) -> None:
        self.policy, self.steps = policy, [Step(*row) for row in recorded["steps"]]
        self.prefix = max(recorded["fixed"] - policy.trimmed, 0)
        self.shared = self.cached = max(recorded["shared"] - policy.trimmed, 0)  # with other sessions
        self.prompt = max(self.steps[0].prompt - policy.trimmed, self.prefix)
        self.usd, self.compactions, self.to_reread, self.since_compaction = 0.0, 0, 0.0, REREAD_STEPS + 1
        self.send(self.steps[0])
        for before, step in pairwise(self.steps):
            self.wait(step.at - before.at)
            self.grow(before, step)
            self.send(step)
        self.wait(FOR_EVER)
        self.usd *= 1 - policy.codec

    def wait(self, seconds: float) -> None:
        policy = self.policy
        period = policy.lifetime - max(30, policy.lifetime // 20)
        refreshes = int(min(seconds, policy.refresh_for) // period) if seconds > policy.lifetime else 0
        self.usd += refreshes * policy.rates.cache_read * self.cached
        if seconds > refreshes * period + policy.lifetime:
            self.cached = min(self.cached, self.shared)
            if policy.goes_long:
                self.policy = replace(policy, lifetime=HOUR, refresh_for=2 * HOUR)

    def grow(self, before: Step, step: Step) -> None:
        growth = step.prompt - before.prompt
        if step.was_compacted or step.prompt < 0.7 * before.prompt:  # both arms follow the recording
            if self.prompt > step.prompt:
                self.summarise(self.prompt, step.prompt - self.policy.trimmed, reread=0)
            return
        self.prompt = max(self.prefix, self.prompt + growth)
        if self.prompt >= self.policy.compact_at and self.since_compaction > REREAD_STEPS:
            words = min(max(growth, 0), 5000) if step.opens_turn else 0
            warm = self.cached if self.cached > self.shared else 0
            self.summarise(warm, self.prefix + self.policy.cost.kept + words, self.policy.cost.reread)

    def summarise(self, read: float, left: float, reread: int) -> None:
        rates = self.policy.rates
        self.usd += rates.cache_read * read + rates.uncached * (self.prompt - read + 1500)
        self.usd += rates.output * self.policy.cost.summary
        self.prompt, self.cached, self.to_reread = left, self.shared, reread
        self.compactions += 1
        if reread:
            self.since_compaction = 0

    def send(self, step: Step) -> None:
        rates, cost = self.policy.rates, self.policy.cost
        write = rates.cache_write_long if self.policy.lifetime == HOUR else rates.cache_write_short
        if self.to_reread:
            part = min(self.to_reread, cost.reread / REREAD_STEPS)
            self.to_reread, self.prompt = self.to_reread - part, self.prompt + part
            extra_step = rates.cache_read * self.prompt + (rates.output + write) * 300
            self.usd += cost.extra_steps / REREAD_STEPS * extra_step
        read = min(self.cached, self.prompt)
        self.usd += rates.cache_read * read + write * (self.prompt - read) + rates.output * step.output
        self.cached, self.since_compaction = self.prompt, self.since_compaction + 1


def pessimistic(policy: Policy) -> Policy:
    """Double the summary and the re-reading, triple the extra steps, and take a third off the other gains."""
    cost = policy.cost
    dearer = cost._replace(
        summary=2 * cost.summary,
        kept=cost.kept + cost.summary,
        reread=2 * cost.reread,
        extra_steps=3 * cost.extra_steps,
    )
    return replace(policy, cost=dearer, trimmed=policy.trimmed * 2 // 3, codec=policy.codec * 2 / 3)


def arms(agent: str, is_on_a_key: bool) -> tuple[Policy, Policy, Policy]:
    """Return the agent alone, under `auto` and under `max`. Codex is credited with `window` alone."""
    model = "claude-opus-5-6" if agent == "claude" else "gpt-6.3-astra"
    rates, cost = PriceBook().rates(model, time.time()), agent_named(agent).compaction
    point = cheapest_point(rates, cost)
    if agent == "codex":
        direct = Policy(rates, cost, 245_000, HOUR // 2)
        return direct, direct, replace(direct, compact_at=point)
    direct = Policy(rates, cost, 367_000, 300 if is_on_a_key else HOUR)
    auto = replace(direct, goes_long=is_on_a_key, trimmed=GATE - OUR_TOOLS, codec=CODEC)
    return direct, auto, replace(auto, compact_at=point, trimmed=auto.trimmed + SKILLS)


def row(recorded: list[dict], direct: Policy, auto: Policy, most: Policy) -> list[str]:
    policies = (direct, auto, most, pessimistic(direct), pessimistic(most))
    alone, under_auto, under_max, harsh_alone, harsh = (
        [Session(one, policy) for one in recorded] for policy in policies
    )

    def saved(ours: list[Session], theirs: list[Session]) -> str:
        return f"{1 - sum(one.usd for one in ours) / sum(one.usd for one in theirs):.1%}"

    def rate(sessions: list[Session]) -> float:
        return 100 * sum(one.compactions for one in sessions) / sum(len(one.steps) for one in sessions)

    each = [1 - ours.usd / theirs.usd for ours, theirs in zip(under_max, alone, strict=True)]
    return [
        f"{most.compact_at // 1000}k",
        saved(under_auto, alone),
        saved(under_max, alone),
        saved(harsh, harsh_alone),
        f"{statistics.median(each):.1%}",
        f"{sum(one < -0.02 for one in each) / len(each):.0%}",
        f"{rate(alone):.2f} to {rate(under_max):.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path)
    sets = json.loads(gzip.decompress(parser.parse_args().sessions.read_bytes()))
    sets["both"] = sets["claude-code"] + sets["weka"]
    print("Sessions | Paid by | Point | Without window | max | Pessimistic | Median | Dearer | Per 100 steps")
    cases = [(name, key) for key in (True, False) for name in ("both", "claude-code", "weka")]
    for name, is_on_a_key in [*cases, ("codex", True)]:
        figures = row(sets[name], *arms("codex" if name == "codex" else "claude", is_on_a_key))
        print(f"{name} ({len(sets[name])})", "key" if is_on_a_key else "subscription", *figures, sep=" | ")


if __name__ == "__main__":
    main()
