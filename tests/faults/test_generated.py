"""Generated conversations under every fault. The witness checks each request as it arrives."""

import os
import resource
import sqlite3
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from random import Random

import msgspec
import pytest
from faults.killing import SETTINGS, Killer
from faults.workload import KINDS, Workload
from support.provider import Provider
from support.proxy import Answer

from scrimp.core.features import Recovery, parse_features
from scrimp.engine.planner import Option, Proposal
from scrimp.engine.request import PinsUnreadableError
from scrimp.engine.slot import Slot
from scrimp.store import database
from scrimp.store.store import Store

SEED = os.environ.get("FAULTS_SEED", "")  # set it to any text for other conversations


@pytest.fixture
def provider():
    with Provider(check=False) as provider:  # the witness knows a client's own edits, and compaction
        yield provider


class Crashing(Slot):
    feature = "codec"

    def __init__(self, when):
        self.when = when

    def propose(self, context, earlier):
        assert self.when != "propose"
        yield Proposal(self.feature, context.new_entries[-1], [Option("crash", 1, 1.0, lambda: 1 / 0)])

    def apply_pins(self, context, changes):
        assert not (self.when == "apply_pins" and context.applied)
        return changes


class Troubled:
    """Two engines on one store. Any request may meet a fault, and the settings keep changing."""

    def __init__(self, random, engines):
        self.random, self.engines, self.faults = random, engines, set()
        self.workload = None

    def post(self, path, body, headers):
        random, known = self.random, self.workload.witness.known
        door = random.choice(self.engines)
        for engine in self.engines:
            engine.now += 400 * (len(body) % 5 == 0)  # the cache goes cold, which invites compaction
        if random.random() < 0.05:
            door.restart()
        features = random.choice(["safe", "safe", "safe,keepalive", "safe,keepalive", "codec", ""])
        recovery = Recovery.NONE if random.random() < 0.1 else Recovery.SHELL
        door.run = msgspec.structs.replace(
            door.run, apply=parse_features(features.split(",")), recovery=recovery
        )
        fault = random.choice([self.paused, self.locked, self.crashing, *[nullcontext] * 15])
        try:
            with fault(door):
                answer = door.post(path, body, headers)
        except PinsUnreadableError:
            assert fault != self.crashing, "the pins could be read"
            return Answer(503, {}, b"")
        self.faults.add(door.exchange.fault)
        assert door.exchange.fault != "internal_error" or fault == self.crashing
        if door.exchange.fault == "store_unavailable" and answer.status != 200:
            self.workload.witness.forget_unpinned(known)
        return answer

    @contextmanager
    def paused(self, door):
        (door.home / "paused").touch()
        yield
        (door.home / "paused").unlink()

    @contextmanager
    def locked(self, door):
        door.engine.store.database.migrate()
        with closing(sqlite3.connect(door.home / "scrimp.db", timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def crashing(self, door):
        deps, slot = door.engine.deps, Crashing(self.random.choice(["propose", "build_edit", "apply_pins"]))
        door.engine.deps = replace(deps, slots=[*deps.slots, slot])
        yield
        door.engine.deps = deps


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
@pytest.mark.slow
def test_under_pauses_changed_settings_crashes_and_a_locked_store(
    kind, engine_for, provider, home, monkeypatch
):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.25)
    random = Random(SEED + kind.__name__)
    doors = Troubled(random, [engine_for(), engine_for()])
    workload = doors.workload = Workload(random, provider, home, doors.post, [kind])
    for _ in range(60):
        workload.step()
    assert not workload.problems()
    assert workload.witness.originals
    assert doors.faults - {None}


def test_under_kills_of_two_processes_on_one_store(proxy_for, provider, home):
    random = Random(SEED + "kills")
    killer = Killer(random, provider, [proxy_for(*SETTINGS[0]) for _ in range(2)])
    workload = Workload(random, provider, home, killer.post)
    while killer.kills.total() < 15 or not workload.witness.originals:
        workload.step()
    assert not workload.problems() + killer.problems()
    with closing(Store(home)) as store:
        assert not store.check_integrity("local").lost


def test_on_a_disk_that_fills_up(proxy_for, provider, home):
    """A limit on the size of files fails a write at its start, or in its middle."""
    random, proxy = Random(SEED + "disk"), proxy_for(*SETTINGS[0])
    proxy.request("GET", "/health")

    def post(path, body, headers):
        proxy.limit(resource.RLIMIT_FSIZE, random.choice([0, 2000, 20_000, *[resource.RLIM_INFINITY] * 4]))
        return proxy.post(path, body, headers)

    workload = Workload(random, provider, home, post)
    for _ in range(70):
        workload.step()
    proxy.limit(resource.RLIMIT_FSIZE)
    assert not workload.problems()
    assert workload.witness.originals
    exchanges = proxy.exchanges()
    assert "store_unavailable" in {exchange.fault for exchange in exchanges}
    assert len([one for one in exchanges if one.status != 503]) == len(provider.requests)
    assert not list(home.rglob(".draft-*"))
