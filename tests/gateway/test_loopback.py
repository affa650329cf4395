"""A plain `scrimp up`, once its store has members."""

from contextlib import closing

from support.gateway import GatewayClient, call
from support.proxy import Proxy
from support.waiting import until

from scrimp.core.runs import Run
from scrimp.core.settings import Upstreams
from scrimp.store import open_store


def test_tokens_and_budgets_hold_from_the_first_member_on_and_the_owner_keeps_their_launches(
    provider, tmp_path
):
    with Proxy(tmp_path, provider.url) as proxy, closing(open_store(tmp_path)) as store:
        assert GatewayClient().send(proxy.url).status == 200
        revoked = store.team.add("revoked")
        launch = call(f"{proxy.url}/scrimp/runs", "POST", {}, revoked).json["run"]["id"]
        store.team.revoke("revoked")
        for url in (proxy.url, f"{proxy.url}/run/{launch}"):
            assert GatewayClient(token=revoked).send(url).status == 401
        assert [GatewayClient().send(url).status for url in (proxy.url, f"{proxy.url}/run/{launch}")] == [
            401,
            404,
        ]
        assert GatewayClient(token=store.team.add("spent", daily_usd=0)).send(proxy.url).status == 402
        assert len(provider.requests) == 1

        assert GatewayClient(token=store.team.add("ann")).send(proxy.url).status == 200
        until(lambda: store.ledger.latest("ann"))
        store.runs.add(Run(id="own", upstreams=Upstreams(anthropic=provider.url)))
        assert GatewayClient().send(f"{proxy.url}/run/own").status == 200
        assert call(f"{proxy.url}/health").json["pid"] == proxy.process.pid


def test_a_revoked_token_gets_no_metrics_while_the_database_is_away(start, store, postgres):
    token = store.team.add("prometheus")
    url = f"{start('--require-tokens').url}/metrics"
    assert call(url, token=token).status == 200
    store.team.revoke("prometheus")
    postgres.stop()
    try:
        assert call(url, token=token).status == 503
    finally:
        postgres.start()
