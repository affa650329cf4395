"""The router on repositories left out of its training, and on SWE-bench outcomes. No model is called.

Usage: python bench/routing.py DATA
DATA holds conversations/*.json.gz and labelled/routing_swe.jsonl.
"""

import argparse
import json
import math
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

from routing_replay import NOW, Bill, is_priceable, replay, unrouted_usd
from routing_turns import Recording, load_recordings
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tier_fit import Example, fit

from scrimp.core.settings import RouteSettings
from scrimp.core.turns import abridged
from scrimp.features.route.choice import RouteInput
from scrimp.features.route.router import Router
from scrimp.features.route.tier import KEY, QUESTION, TierClassifier, prompt_in, tier_of
from scrimp.providers.models import Tier
from scrimp.providers.prices import PriceBook

SETTINGS = RouteSettings()
RATES = PriceBook().rates
STRONG, WEAK = "claude-opus-4-8", "claude-sonnet-4-6"  # the newest pair in the SWE-bench outcomes
MORE_WORK = 2.5  # that pair's weak model cost 1.47 times as much at 0.6 times the price


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    recordings = load_recordings(data)
    examples = [example for one in recordings for example in one.examples()]
    unseen = {
        group: fit([one for one in examples if one.group != group], "held-out")
        for group in sorted({one.repository for one in recordings})
    }
    report_accuracy(examples, unseen)
    priceable = [one for one in recordings if is_priceable(one)]
    report_dollars(priceable, unseen, "claude-opus-5-6", SETTINGS)
    report_dollars(priceable, unseen, "claude-sonnet-5-6", SETTINGS)
    report_dollars(priceable, unseen, "claude-sonnet-5-6", RouteSettings(go_higher=True))
    report_swe([json.loads(line) for line in (data / "labelled/routing_swe.jsonl").read_text().splitlines()])


def fast_share(model: TierClassifier, state: object) -> float:
    return model.ask(state, {KEY: QUESTION})[KEY].probabilities[Tier.FAST]


def is_short(example: Example) -> bool:
    return tier_of(example.steps) is Tier.FAST


def report_accuracy(examples: list[Example], unseen: dict[str, TierClassifier]) -> None:
    repositories = len({one.group for one in examples})
    print(f"{len(examples)} typed turns in {repositories} repositories, each left out in turn")
    started = time.process_time()
    scores = [fast_share(unseen[one.group], one.state) for one in examples]
    each_ms = (time.process_time() - started) / len(examples) * 1000
    called = [one for one, score in zip(examples, scores, strict=True) if score >= SETTINGS.confidence]
    alone = [
        one for one in examples if fast_share(unseen[one.group], prompt_in(one.state)) >= SETTINGS.confidence
    ]
    for name, chosen in {
        "tier model": called,
        "tier model, prompt alone": alone,
        "TF-IDF, as many turns": by_tfidf(examples)[: len(called)],
        "shortest prompts": sorted(examples, key=lambda one: len(prompt_in(one.state)))[: len(called)],
        "every turn": examples,
    }.items():
        right = fmean(map(is_short, chosen))
        margin = 1.96 * math.sqrt(right * (1 - right) / len(chosen))
        print(
            f"  {name:26} {len(chosen) / len(examples):6.1%} fast, of which short {right:.1%} ± {margin:.1%}"
        )
    for group, count in Counter(one.group for one in called).most_common():
        print(f"    {group:40} {sum(is_short(one) for one in called if one.group == group)} of {count} short")
    ranked = sorted(zip(scores, map(is_short, examples), strict=True))
    tenths = [ranked[len(ranked) * n // 10 : len(ranked) * (n + 1) // 10] for n in range(10)]
    error = fmean(abs(fmean(score - short for score, short in tenth)) for tenth in tenths)
    print(f"  calibration error {error:.3f}; {each_ms:.2f} ms of CPU an answer")


def by_tfidf(examples: list[Example]) -> list[Example]:
    scored = []
    for group in sorted({one.group for one in examples}):
        train, test = ([one for one in examples if (one.group == group) is held] for held in (False, True))
        peer = make_pipeline(
            TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), LogisticRegression()
        )
        peer.fit([prompt_in(one.state) for one in train], list(map(is_short, train)))
        scored += zip(peer.predict_proba([prompt_in(one.state) for one in test])[:, 1], test, strict=True)
    return [one for _, one in sorted(scored, key=lambda pair: -pair[0])]


def report_dollars(
    recordings: list[Recording], unseen: dict[str, TierClassifier], own: str, settings: RouteSettings
) -> None:
    bill, unrouted, dearer = Bill(), 0.0, 0
    for recording in recordings:
        router, before = Router(unseen[recording.repository], settings, RATES), bill.usd
        replay(recording, router, own, bill)
        plain = sum(unrouted_usd(recording, router, own))
        unrouted += plain
        dearer += bill.usd - before > plain + 1e-9
    print(f"\n{len(recordings)} threads on {own}, go_higher {settings.go_higher}: ${unrouted:,.2f} unrouted")
    variants = {
        "the same steps": bill.usd,
        f"turns sent down cost {MORE_WORK} times as much": bill.usd + bill.routed_usd * (MORE_WORK - 1),
        "long turns sent down are redone": bill.usd + bill.overrun_usd,
    }
    for name, usd in variants.items():
        print(f"  {name:40} saves ${unrouted - usd:7.2f}  {1 - usd / unrouted:6.2%}")
    print(f"  the router expected ${bill.expected_saving_usd:.2f}; {dearer} conversations cost more")
    print("  " + ", ".join(f"{reason} {count}" for reason, count in bill.reasons.most_common()))


def report_swe(rows: list[dict]) -> None:
    """The weak model stands for every tier below strong."""
    router = Router(TierClassifier(), SETTINGS, RATES)
    rows = [row for row in rows if all(row["outcomes"][model]["usd"] is not None for model in (STRONG, WEAK))]

    def goes_down(row: dict, earlier: list | None) -> bool:
        situation = RouteInput(prompt=abridged(row["prompt"]), own_model=STRONG, at=NOW, earlier=earlier)
        return router.decide(situation).model != STRONG

    print(f"\n{len(rows)} SWE-bench tasks with a recorded cost, {STRONG} against {WEAK}")
    for name, weak_shares in {
        "always strong": [0] * len(rows),
        "always weak": [1] * len(rows),
        "random half": [0.5] * len(rows),
        "router, in the proxy": [goes_down(row, []) for row in rows],
        "router, prompt alone": [goes_down(row, None) for row in rows],
    }.items():
        solved, usd = (
            fmean(
                share * row["outcomes"][WEAK][key] + (1 - share) * row["outcomes"][STRONG][key]
                for row, share in zip(rows, weak_shares, strict=True)
            )
            for key in ("ok", "usd")
        )
        print(f"  {name:22} {fmean(weak_shares):6.1%} sent down, {solved:.1%} solved, ${usd:.3f} a task")


if __name__ == "__main__":
    main()
