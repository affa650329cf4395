"""List the source files whose code runs for one request that brings one test log. The server is left out.

python bench/request_files.py
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import scrimp
from scrimp.build import build_engine
from scrimp.core.features import SAFE, Recovery
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.engine.request import Inbound
from scrimp.providers.registry import dialect_at

PACKAGE = Path(scrimp.__file__).parent
PATH = "/v1/messages"


def request(task: str) -> Inbound:
    log = "".join(f"tests/test_shop.py::test_{task}_{number} PASSED\n" for number in range(400))
    call = {"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": f"pytest -v tests/{task}"}}
    messages = [
        {"role": "user", "content": f"Test the {task}."},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": log}]},
    ]
    body = json.dumps({"model": "claude-opus-5-6", "messages": messages}).encode()
    dialect = dialect_at(PATH)
    run = Run(apply=SAFE, recovery=Recovery.SHELL)
    return Inbound(dialect=dialect, path=PATH, body=body, run=run, at=time.time())


def main() -> None:
    files = set()
    with tempfile.TemporaryDirectory() as home:
        engine = build_engine(Path(home), Settings())
        engine.prepare(request("cart"))  # so that imports and start-up are not counted
        inbound = request("checkout")
        sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
        sent = engine.prepare(inbound).outbound.body
        sys.setprofile(None)
        engine.close()
    own = sorted(str(file.relative_to(PACKAGE)) for file in files if file.is_relative_to(PACKAGE))
    print(*own, f"{len(own)} files; {len(inbound.body):,} bytes became {len(sent):,}", sep="\n")


if __name__ == "__main__":
    main()
