"""A Redis server that is shared, small, hung or a cluster."""

import asyncio
import random
import signal
from contextlib import closing, contextmanager

import pytest
from redis import Redis

from canonbot.errors import StoreError
from canonbot.stores import open_store
from tests.harness import IN_ORDER, free_port, wait_until
from tests.stores.using import with_store
from testsite.site import Site
from testsite.sites.template import article, page

MB = 2**20
SPOOL_KEYS = ["canonbot:spool", "canonbot:spool:order", "canonbot:spool:size"]


async def spool_bodies(store, count=30):
    return [await store.spool(random.Random(n).randbytes(100_000)) for n in range(count)]


def test_a_crawl_leaves_room_for_scrapy_redis(web, start_redis):
    url, site = start_redis("--maxmemory", "4mb").url, Site()
    for n in range(50):
        padding = f"<!-- {random.Random(n).randbytes(100_000).hex()} -->"
        site.add(f"/{n}", page(article(f"T{n}", f'{padding}<a href="/{n + 1}">next</a>')))
    result = web.crawl(
        site,
        paths=["/0"],
        SCHEDULER="scrapy_redis.scheduler.Scheduler",
        DUPEFILTER_CLASS="scrapy_redis.dupefilter.RFPDupeFilter",
        REDIS_URL=url,
        CANONBOT_STATE=url,
    )
    assert len(result.items) == 50
    assert not result.summary["partial"]


def test_the_spool_shrinks_as_others_fill_the_server(start_redis):
    url = start_redis("--maxmemory", "16mb").url
    client = Redis.from_url(url)

    async def test(store):
        await spool_bodies(store)
        assert client.hlen("canonbot:spool") == 30
        for n in range(100):
            client.set(f"theirs:{n}", bytes(80_000))
        await store.flush()
        await spool_bodies(store, 1)
        assert 0 < client.hlen("canonbot:spool") < 20

    with_store(url, test)


def test_only_the_spool_expires(start_redis):
    url = start_redis().url
    with_store(url, spool_bodies)
    with_store(url, lambda store: store.put("table", {"key": b"value"}))
    client = Redis.from_url(url)
    assert sorted(key.decode() for key in client.scan_iter() if client.ttl(key) > 0) == SPOOL_KEYS


@pytest.mark.parametrize("evicted", SPOOL_KEYS)
def test_the_spool_keeps_its_cap_after_one_of_its_keys_is_evicted(start_redis, evicted):
    url = start_redis().url
    client = Redis.from_url(url)

    async def test(store):
        await spool_bodies(store)
        client.delete(evicted)
        assert await store.unspool((await spool_bodies(store, 5))[0])

    with_store(url, test, spool_mb=1)
    assert sum(map(len, client.hvals("canonbot:spool"))) == int(client.get(SPOOL_KEYS[2])) <= MB


@pytest.mark.parametrize(
    ("limit", "policy", "warns"),
    [
        ("64mb", "allkeys-lru", True),
        ("64mb", "volatile-lru", True),
        ("64mb", "noeviction", False),
        ("0", "allkeys-lru", False),
    ],
)
def test_a_policy_that_evicts_gets_a_warning(start_redis, caplog, limit, policy, warns):
    options = ("--maxmemory", limit, "--maxmemory-policy", policy, "--rename-command", "CONFIG", "")
    with_store(start_redis(*options).url, lambda store: store.flush())
    assert caplog.text.count(f"maxmemory-policy {policy}") == warns


def test_a_server_without_info_can_be_used(start_redis):
    async def test(store):
        await store.flush()
        assert await store.unspool(await store.spool(b"body")) == b"body"

    with_store(start_redis("--rename-command", "INFO", "").url, test)


def test_a_cluster_is_refused(start_redis):
    server = start_redis("--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    for url in (server.url, server.url.removesuffix("0") + "1"):
        with pytest.raises(StoreError, match="is a cluster"):
            open_store(url)


@contextmanager
def hung(server):
    server._process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server._process.send_signal(signal.SIGCONT)


def test_a_hung_server_is_left_to_one_probe_until_it_answers(start_redis, monkeypatch):
    monkeypatch.setattr("canonbot.stores.redis._TIMEOUT", 0.3)
    server, asked = start_redis(), []

    def answers():
        try:
            return asyncio.run(store.get("table", "key")) is None
        except StoreError:
            return False

    with closing(open_store(server.url)) as store:
        with hung(server):
            assert not answers()
            hget = store._redis.hget
            monkeypatch.setattr(store._redis, "hget", lambda *a: asked.append(a) or hget(*a))
            for _ in range(6):
                asyncio.run(asyncio.sleep(0.2))
                assert not answers()
            assert not asked
        wait_until(answers)


def test_a_hang_stops_the_crawl_and_the_rest_comes_with_the_next(web, start_redis, monkeypatch):
    monkeypatch.setattr("canonbot.stores.redis._TIMEOUT", 0.5)
    server, site = start_redis(), Site()
    for n in range(30):
        site.add(f"/{n}", page(article(f"T{n}")))

    def on_item(count, crawler):
        if count == 3:
            server._process.send_signal(signal.SIGSTOP)

    try:
        result = web.crawl(site, on_item=on_item, CANONBOT_STATE=server.url, **IN_ORDER)
    finally:
        server._process.send_signal(signal.SIGCONT)
    assert (len(result.items), result.stats["finish_reason_error"]) == (3, True)
    assert len(web.crawl(site, CANONBOT_STATE=server.url, CANONBOT_ONLY_NEW=True).items) == 30


def test_a_user_who_may_not_run_scripts_is_refused_at_the_start(start_redis):
    url = start_redis().url
    client = Redis.from_url(url)
    client.execute_command("ACL SETUSER crawler on >secret ~* +@all -@scripting")
    with pytest.raises(StoreError, match="Allow EVAL") as refusal:
        open_store(url.replace("//", "//crawler:secret@"))
    assert "secret" not in str(refusal.value) and client.keys() == []
