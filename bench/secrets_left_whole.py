"""Count the recorded results that are left whole because they may hold a secret, and time the check.

python bench/secrets_left_whole.py DATA/conversations
"""

import gzip
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from scrimp.codecs.intent import intent_of, may_hold_secret
from scrimp.core.conversation import ToolCall, strings_in
from scrimp.features.codec.slot import SHORTEST_RESULT


def results_in(folder: Path) -> Iterator[tuple[ToolCall, str]]:
    """Those that are long enough to be shortened."""
    for file in sorted(folder.glob("*.json.gz")):
        calls = {}
        messages = json.loads(gzip.decompress(file.read_bytes()))["messages"]
        for block in (
            block for one in messages if isinstance(one["content"], list) for block in one["content"]
        ):
            if block["type"] == "tool_use":
                calls[block["id"]] = ToolCall(block["id"], block["name"], block["input"])
            elif block["type"] == "tool_result" and block["tool_use_id"] in calls:
                text = "\n".join(strings_in(block.get("content")))
                if len(text) >= SHORTEST_RESULT:
                    yield calls[block["tool_use_id"]], text


def main(folder: Path) -> None:
    results = [(call, intent_of(call), text) for call, text in results_in(folder)]
    started = time.process_time()
    whole = [text for call, intent, text in results if may_hold_secret(call, intent, text)]
    seconds, size = time.process_time() - started, sum(len(text) for *_, text in results)
    print(f"left whole: {len(whole):,} of {len(results):,} results ({len(whole) / len(results):.1%})")
    print(f"their share of the text: {sum(map(len, whole)) / size:.1%}")
    print(f"processor time: {1000 * seconds / (size / 1e6):.0f} ms for each million characters")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
