"""The tables, as the newest migration leaves them. Every key includes the user."""

from __future__ import annotations

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0001"

metadata = MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")

pins = Table(
    "pins",
    metadata,
    Column("user", Text, primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    Column("thread", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("ref", Text, nullable=False),
    Column("pin", LargeBinary, nullable=False),  # core.pins.Pin, as MessagePack
)

# What a request that names `previous_response_id` leaves out.
continuations = Table(
    "continuations",
    metadata,
    Column("user", Text, primary_key=True),
    Column("response", Text, primary_key=True),
    Column("thread", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("steps", Integer, nullable=False),
    Column("calls", JSON, nullable=False),  # call id to the call's digest
)

runs = Table(
    "runs",
    metadata,
    Column("user", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("run", Text, nullable=False),  # core.runs.Run, as JSON
)

exchanges = Table(
    "exchanges",
    metadata,
    Column("user", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("agent", Text, nullable=False),
    Column("dialect", Text, nullable=False),
    Column("run", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("thread", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("subscription", Boolean, nullable=False),
    Column("status", Integer, nullable=False),
    Column("fault", Text),
    Column("metering", Text, nullable=False),
    Column("uncached", BigInteger, nullable=False),
    Column("cache_read", BigInteger, nullable=False),
    Column("cache_write_short", BigInteger, nullable=False),
    Column("cache_write_long", BigInteger, nullable=False),
    Column("output", BigInteger, nullable=False),
    Column("cost_usd", Double),
    Column("saved_tokens", BigInteger, nullable=False),
    Column("saved_usd", Double, nullable=False),
    Column("potential_usd", Double, nullable=False),
    Column("recoveries", Integer, nullable=False),
    Column("recovery_usd", Double, nullable=False),
    Column("engine_ms", Double, nullable=False),
    Index("exchanges_by_time", "user", "at"),
    Index("exchanges_by_thread", "user", "thread", "at"),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("user", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("exchange", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("thread", Text, nullable=False),
    Column("turn", Integer, nullable=False),
    Column("subject", Text, nullable=False),
    Column("features", JSON, nullable=False),
    Column("options", JSON, nullable=False),
    Column("choice", Text, nullable=False),
    Column("confidence", Double),
    Column("decider", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("expected_usd", Double),
    Column("latency_ms", Double, nullable=False),
    Index("decisions_by_exchange", "user", "exchange"),
    sqlite_autoincrement=True,  # readers poll for ids above the last they saw, so none is used twice
)

feedback = Table(
    "feedback",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("user", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("decision", BigInteger, nullable=False),
    Column("source", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("note", Text, nullable=False),
    Index("feedback_by_decision", "user", "decision"),
)
