"""Was everything that was sent once sent the same again?"""

from itertools import takewhile, zip_longest


def prefix_breaks(requests):
    """One line for each request that does not begin with the request before it in its thread."""
    breaks = []
    for at, request in enumerate(requests):
        parents = _parents(request, requests[:at])
        if parents and all(request.blocks[: len(parent.blocks)] != parent.blocks for parent in parents):
            breaks.append(_describe(parents[-1], request))
    return breaks


def _parents(request, earlier):
    """Its nearest ancestors. There are several where the user forked, or the client tried again."""
    ancestors = [other for other in earlier if _continues(request, other)]
    nearest = max((len(_said(other)) for other in ancestors), default=0)
    return [other for other in ancestors if len(_said(other)) == nearest]


def _continues(request, other):
    said, said_before = _said(request), _said(other)
    if request.dialect != other.dialect or len(said) <= len(said_before):
        return False
    if said[len(said_before)].id == other.call_id:
        return True
    # Histories written by hand or recorded elsewhere hold no id of ours.
    return _opening(request) == _opening(other) and said[: len(said_before)] == said_before


def _said(request):
    return [block for block in request.blocks if block.role == "assistant"]


def _opening(request):
    before_any_answer = takewhile(lambda block: block.role != "assistant", request.blocks)
    return bool(request.tools), [block for block in before_any_answer if block.role == "user"]


def _describe(parent, request):
    pairs = enumerate(zip_longest(parent.blocks, request.blocks))
    at, (was, now) = next((at, pair) for at, pair in pairs if pair[0] != pair[1])
    old, new = was.text, now.text if now else ""
    agreed = next((n for n, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0)
    start = max(0, agreed - 40)
    return (
        f"request {request.number} changed block {at} ({was.role} {was.kind}) of request {parent.number}: "
        f"{old[start : start + 200]!r} became {new[start : start + 200]!r}"
    )
