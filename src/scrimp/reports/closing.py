"""The one line that `scrimp run` prints when its agent ends."""

from __future__ import annotations

from scrimp.reports.units import counted, dollars, percent
from scrimp.store.store import Store
from scrimp.store.tallies import Sums, Tallies


def closing_line(store: Store, user: str, run_id: str) -> str:
    """What the run spent, and its estimated saving. The caller adds any "scrimp: " prefix."""
    sums = Tallies(store.ledger.exchanges(user, run=run_id)).total()
    if not sums["requests"]:
        return "no request went through the proxy"
    requests = counted(sums["requests"], "request")
    if sums["unpriced"]:
        return f"{requests}, {sums['unpriced']:,.0f} with no known price; see `scrimp report`"
    spent = f"{dollars(sums['cost_usd'])}{' at list prices' if sums['subscription'] else ''}"
    return f"spent {spent} on {requests}; {_saving(sums)}"


def _saving(sums: Sums) -> str:
    net, potential = sums.total("saved_usd") - sums["recovery_usd"], sums.total("potential_usd")
    if net > 0:
        return f"saved about {dollars(net)} ({percent(net / (sums['cost_usd'] + net))}, estimated)"
    if net < 0:
        return f"scrimp added about {dollars(-net)} (estimated)"
    if potential > 0:
        return f"observed features would have saved about {dollars(potential)} (estimated)"
    return "nothing was saved"
