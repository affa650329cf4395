"""The reported saving, against the stand-in's own bill for the same work without scrimp."""

import time

import msgspec
import pytest
from support.clients import Anthropic, Chat, Gemini, Responses, passing
from support.direct import Direct
from support.provider import Provider
from support.samples import as_json, printed
from support.talk import tool_round

from scrimp.core.references import ref_from_hash

LOG = passing(420)


def report_of(home, apply, work, kind=Anthropic):
    with Provider() as provider, Direct(home, provider, apply) as engine:
        engine.now = time.time() - 3600
        work(kind(engine, provider, task="Mend the build. " * 1000))
    return as_json("report", "--home", home)


def uncached(*arguments, **fields):
    client = Anthropic(*arguments, **fields)
    client.mark = None
    return client


def job(fetch, later_steps):
    def work(client):
        client.call(LOG, "pytest -v")
        if client.proxy.run.apply:
            client.call(LOG, fetch.format(ref_from_hash(LOG.encode())))
        for step in range(later_steps):
            client.call("ok", f"touch {step}")
        client.say("Thanks.")

    return work


@pytest.mark.parametrize("kind", [Anthropic, Chat, uncached])
@pytest.mark.parametrize(("fetch", "later_steps"), [("scrimp expand {}", 0), ("pytest -v", 20)])
def test_a_run_that_fetches_everything_back_is_reported_as_dearer(tmp_path, kind, fetch, later_steps):
    ours, plain = (report_of(tmp_path / one, one, job(fetch, later_steps), kind) for one in ("codec", "none"))
    truth = plain["totals"]["cost_usd"] - ours["totals"]["cost_usd"]
    delivered = ours["saving"]["delivered"]
    assert ours["saving"]["recoveries"] == 1
    assert delivered["low_usd"] < truth < 0 and delivered["usd"] < 0
    assert delivered["share"] == pytest.approx(truth / plain["totals"]["cost_usd"], abs=0.02)


def test_audit_takes_a_recovery_off_what_could_be_saved(tmp_path):
    with Provider() as provider, Direct(tmp_path, provider) as engine:
        engine.run = msgspec.structs.replace(engine.run, store_bodies=True)
        job("scrimp expand {}", 3)(Anthropic(engine, provider, task="Mend the build. " * 1000))
    saving = as_json("audit", tmp_path, "--home", tmp_path)["saving"]
    (codec,) = (feature for feature in saving["features"] if feature["name"] == "codec")
    assert (saving["recoveries"], saving["delivered"]["usd"]) == (1, 0)
    assert codec["potential"]["usd"] < 0


DATA = "A" * 20_000  # which the stand-in bills as text


@pytest.mark.parametrize(
    ("kind", "part"),
    [
        (Anthropic, {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}}),
        (Chat, {"type": "file", "file": {"file_data": DATA}}),
        (Responses, {"type": "input_image", "image_url": DATA}),
        (Gemini, {"inlineData": {"mimeType": "audio/wav", "data": DATA}}),
    ],
)
def test_media_do_not_inflate_the_saving(tmp_path, kind, part):
    def saved(media):
        def work(client):
            client.history += [{"role": "user", "parts" if kind is Gemini else "content": [part]}] * media
            client.run(LOG, "pytest -v")
            client.say("Thanks.")

        return report_of(tmp_path / str(media), "codec", work, kind)["saving"]["delivered"]["usd"]

    assert saved(1) == pytest.approx(saved(0), rel=0.15)


def test_the_holdout_counts_jobs_that_open_alike_and_names_its_own_cost(engine_for, provider, home):
    engine = engine_for("codec")
    engine.run = msgspec.structs.replace(engine.run, holdout=0.5)
    for task in [*(f"Mend build {number}." for number in range(60)), *["Run the nightly tests."] * 20]:
        client = Chat(engine, provider, task=task)
        client.call(passing(60), "pytest -v")
        client.say("Thanks.")
        provider.requests.clear()  # comparing every two prefixes takes long
    engine.restart()
    report, text = as_json("report", "--home", home), printed("report", "--home", home)
    holdout = report["holdout"]
    assert (holdout["edited_threads"] + holdout["held_out_threads"], holdout["shared_threads"]) == (80, 20)
    assert (holdout["steps"]["edited"], holdout["steps"]["held_out"]) == (2, 2)
    assert report["saving"]["holdout_cost"]["usd"] > 0
    assert "x-session-id" in text and "the holdout's own cost" in text and "Turn on codec" not in text


@pytest.mark.parametrize(
    ("tool", "arguments", "recoveries"),
    [
        ("Edit", {"file_path": "rates.py", "old_string": "9", "new_string": "10"}, 0),
        ("Bash", {"command": "ruff format ."}, 0),
        ("Read", {"file_path": "rates.py"}, 1),
    ],
)
def test_a_rerun_after_an_edit_in_the_same_step_is_no_recovery(
    engine_for, provider, tool, arguments, recoveries
):
    engine = engine_for("codec")
    client = Anthropic(engine, provider)
    client.run(LOG, "pytest -v")
    first, rerun = (
        tool_round("a", tool, arguments, "ok"),
        tool_round("b", "Bash", {"command": "pytest -v"}, LOG),
    )
    client.history += [
        one | {"content": one["content"] + two["content"]} for one, two in zip(first, rerun, strict=True)
    ]
    client.say("Thanks.")
    assert engine.exchange.recoveries == recoveries
