"""A report, as `--json` prints it. Shares are fractions, and dollars are None where withheld or unknown."""

from __future__ import annotations

from msgspec import Struct


class Totals(Struct):
    requests: int
    input_tokens: int  # uncached
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    cost_usd: float | None


class Group(Totals):
    name: str
    share: float  # of the dollars, or of the tokens where dollars are withheld
    saved_usd: float | None


class Part(Struct):
    name: str
    count: int  # of tokens or of requests, as its list has it
    share: float
    cost_usd: float | None = None


class Coverage(Struct):
    unpriced_requests: int
    unpriced_share: float  # of the tokens
    dollars_withheld: bool
    partial_requests: int
    subscription_requests: int


class Band(Struct):
    """An estimate, also as a share of the bill that it would lower."""

    usd: float | None
    share: float
    low_usd: float | None
    low_share: float
    high_usd: float | None
    high_share: float


class FeatureSaving(Struct):
    name: str
    delivered: Band
    potential: Band
    command: str


class Saving(Struct):
    before_recoveries: Band
    recoveries: int
    recovery_usd: float | None
    delivered: Band
    potential: Band
    features: list[FeatureSaving]


class Comparison(Struct):
    """Means per thread, and how much lower the edited arm's is, with a 95% interval."""

    edited: float | None
    held_out: float | None
    saved_share: float
    low_share: float
    high_share: float
    verdict: str


class Holdout(Struct):
    edited_threads: int
    held_out_threads: int
    unpriced_threads: int  # left out of both arms
    cost: Comparison | None  # None with too little data
    steps: Comparison | None


class Latency(Struct):
    """Upper bounds: times are counted in bands."""

    median_ms: float
    p99_ms: float


class HookDecisions(Struct):
    name: str
    outcome: str
    count: int
    expected_usd: float | None
    mean_ms: float


class Version(Struct):
    kind: str
    name: str
    decisions: int
    acted: int  # or would have
    good: int  # by their labels
    bad: int


class Audited(Struct):
    files: int
    skipped_rows: int
    unread_files: int
    replayed_requests: int
    replayed_conversations: int
    replayed_share: float  # of the dollars


class Report(Struct, kw_only=True):
    totals: Totals
    coverage: Coverage
    spend: list[Part]  # tokens
    by_project: list[Group]
    by_model: list[Group]
    by_agent: list[Group]
    by_day: list[Group]
    by_user: list[Group] = []  # of a gateway's store
    sources: list[Part]  # tokens
    misses: list[Part]  # requests
    faults: list[Part]  # requests
    saving: Saving
    latency: Latency | None
    holdout: Holdout | None = None
    hooks: list[HookDecisions] = []
    versions: list[Version] = []
    audited: Audited | None = None
