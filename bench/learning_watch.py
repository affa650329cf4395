"""What noting signs costs as traffic passes, and how many of the needed cuts it finds.

Usage: python bench/learning_watch.py DATA
DATA holds conversations/*.json.gz. The reference is what `scrimp learn PATH` finds.
"""

import argparse
import time
from pathlib import Path

from fit_risk import codec_slot
from slot_replay import recordings

from scrimp.core.examples import CODEC, NEEDED
from scrimp.core.features import Feature
from scrimp.core.linear import shipped
from scrimp.engine.slot import Slot
from scrimp.engine.visible import Visible
from scrimp.learning.playback import examples_in, play
from scrimp.learning.signals import OutcomeTracker


class Signs(set):
    def note(self, user, seen, at):
        self.update(subject for subject, _ in seen)


class Timed(Slot):
    feature = Feature.DEEP

    def __init__(self, work) -> None:
        self.work, self.seconds = work, []

    def propose_for_results(self, context):
        started = time.process_time()
        proposals = list(self.work(context) or ())
        self.seconds.append(time.process_time() - started)
        return proposals


def index_visible(context) -> None:
    """The codec keeps this index whether or not anything watches."""
    Visible.of(context.history, before=max(0, context.history.answered - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    signs, slot, cuts = Signs(), codec_slot(shipped(CODEC)), []
    index, watcher, codec = map(
        Timed, (index_visible, OutcomeTracker(signs).observe, slot.propose_for_results)
    )
    for recording in recordings(parser.parse_args().data / "conversations"):
        play(recording.played(), [index, watcher, codec], lambda *_: None)
        cuts += [one for one in examples_in(recording.played(), slot) if one.is_chosen]
    needed, noted = (
        {one.subject for one in cuts if one.label == NEEDED},
        signs & {one.subject for one in cuts},
    )
    own, ordered = sum(watcher.seconds), sorted(watcher.seconds)
    print(f"{len(ordered)} requests: mean {1000 * own / len(ordered):.2f} ms of CPU, ", end="")
    print(f"99th percentile {1000 * ordered[len(ordered) * 99 // 100]:.2f} ms")
    print(f"{own / sum(codec.seconds + index.seconds):.0%} of the codec's time")
    print(
        f"{len(cuts)} cuts, {len(needed)} needed; {len(noted)} noted, {len(noted & needed)} of them rightly"
    )


if __name__ == "__main__":
    main()
