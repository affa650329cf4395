"""PostgreSQL may finish a commit after the proxy has given up on it."""

import psycopg
import pytest
from support.clients import Anthropic, build_log
from support.postgres import postgres, postgres_server, query  # noqa: F401 - fixtures
from support.proxy import SHORTENING, Proxy


@pytest.fixture
def url(postgres):  # noqa: F811
    return postgres.new_database()


@pytest.fixture
def client(url, provider, tmp_path):
    with Proxy(tmp_path, provider.url, *SHORTENING, "--store", url) as proxy:
        yield Anthropic(proxy, provider)


def test_a_result_does_not_go_whole_while_its_pin_may_yet_land(client, url, provider):
    client.call(build_log())
    (shortened,) = client.fork().say("Go on.").results
    with psycopg.connect(url) as late:
        late.execute("CREATE TEMP TABLE kept AS SELECT * FROM pins WHERE ref <> ''")
        late.execute("DELETE FROM pins WHERE ref <> ''")
        late.commit()
        client.proxy.restart()
        late.execute("INSERT INTO pins SELECT * FROM kept")
        sent = len(provider.requests)
        assert client.proxy.post(client.path, client.encode()).status == 503
        assert len(provider.requests) == sent
    assert client.say("Go on.").results == [shortened]


def test_a_result_that_went_whole_is_pinned_so_when_only_its_original_could_not_be_kept(client, url):
    client.call(build_log())
    with psycopg.connect(url) as indexing:
        indexing.execute("LOCK originals IN SHARE MODE")
        assert client.fork().say("Go on.").results == [build_log()]
    client.proxy.restart()
    assert client.say("Go on.").results == [build_log()]


def test_a_read_only_database_relays_new_results_whole(client, url):
    shortened = client.run(build_log(seed=1))
    query(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_read_only = on")
    client.proxy.restart()
    client.call(build_log(), "make all")
    assert client.say("Go on.").results == [shortened, build_log()]
