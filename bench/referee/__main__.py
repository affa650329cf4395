"""Replay agents' conversations through a proxy, and compare the bill with a direct one.

    python bench/referee ~/.claude/projects --every 10

A stand-in on this machine plays the provider, and no model runs. docs/benchmarks.md gives the method.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from referee.provider import MODELS, OPUS
from referee.recording import recordings_at
from referee.replay import CLIENTS, Conditions, replay_all, summary
from referee.servers import scrimp_up


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/referee", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "conversations", type=Path, help="a file or folder of agents' transcripts, or of *.json.gz recordings"
    )
    add("command", nargs="?", help="starts a proxy, with {port}, {upstream} and {home}; by default scrimp")
    add("--apply", default="safe", metavar="FEATURES", help="for the default command (default: safe)")
    add(
        "--model",
        choices=MODELS,
        default=OPUS,
        help="whose prices and rules hold; Opus forbids history edits",
    )
    add("--agent", default="", help="take only this agent's conversations, as claude or codex")
    add("--every", type=int, default=1, metavar="N", help="take every Nth conversation")
    add("--each", action="store_true", help="also print a line for each conversation")
    add("--pauses", action="store_true", help="replay the pauses, so that caches expire; needs libfaketime")
    add("--client", choices=CLIENTS, default="recorded", help="how Claude Code signs in; implies --pauses")
    add("--cheap-long-entry", action="store_true", help="assume that a 1h mark keeps a prefix written for 5m")
    add("--restart-at", type=int, nargs="*", default=[], metavar="STEP", help="kill the proxy before these")
    options = parser.parse_args()
    if options.every < 1:
        parser.error("--every must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    command = options.command or scrimp_up(options.apply)
    conditions = Conditions(
        model=options.model,
        client=options.client,
        pauses=options.pauses or options.client != "recorded",
        cheap_long_entry=options.cheap_long_entry,
        restart_at=options.restart_at,
    )
    recordings = recordings_at(options.conversations, options.every, options.agent)
    total = Counter[str]()
    for recording, tally in replay_all(recordings, command, conditions):
        total.update(tally)
        if options.each:
            print(json.dumps({"conversation": recording.name, **summary(tally)}), flush=True)
    print(json.dumps(summary(total)))


if __name__ == "__main__":
    main()
