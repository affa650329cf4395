"""Count the pauses of recorded conversations, as the prior that `keepalive` starts from.

python bench/fit_pauses.py DATA/conversations [--write]
"""

import argparse
from itertools import pairwise
from pathlib import Path

import msgspec
from slot_replay import recordings

from scrimp.core.conversation import Role
from scrimp.core.pauses import SHORTEST_PAUSE
from scrimp.features.keepalive import schedule

MAX_RECORDING_LENGTH = 150  # steps; one that long was cut off, and did not end there
SMOOTHING = 0.25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the shipped prior")
    options = parser.parse_args()
    counts = {awaits: [SMOOTHING] * (len(schedule.BINS) + 1) for awaits in (True, False)}
    steps = 0
    for recording in (one for one in recordings(options.conversations) if all(one.timestamps or [None])):
        replies = [message for message in recording.messages if message.role is Role.ASSISTANT]
        steps += len(replies)
        for reply, (before, after) in zip(replies, pairwise(recording.timestamps), strict=False):
            if after - before >= SHORTEST_PAUSE:
                counts[bool(reply.calls)][schedule.bin_of(after - before)] += 1
        if len(replies) < MAX_RECORDING_LENGTH and not replies[-1].calls:
            counts[False][-1] += 1
    prior = msgspec.json.encode(schedule.Prior(steps, counts[True], counts[False]))
    print(prior.decode())
    if options.write:
        Path(schedule.__file__).with_name("pauses.json").write_bytes(prior + b"\n")


if __name__ == "__main__":
    main()
