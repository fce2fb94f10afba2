"""A Redis server that is shared, small, hung or a cluster."""

import asyncio
import random
import signal
import time
import zlib
from contextlib import closing, contextmanager

import pytest
from redis import Redis

from canonbot.errors import StoreError
from canonbot.stores import open_store
from tests.harness import IN_ORDER, free_port
from tests.stores.using import take_turns, with_store
from testsite.site import Site
from testsite.sites.template import article, page

MB = 2**20
SPOOL_KEYS = ["canonbot:spool", "canonbot:spool:order", "canonbot:spool:size"]


async def spool_bodies(store, count=30):
    tickets = [await store.spool(random.Random(n).randbytes(100_000)) for n in range(count)]
    await store.flush()
    return tickets


def test_workers_take_turns(start_redis):
    url = start_redis().url

    async def test(store):
        with closing(open_store(url)) as other:
            await take_turns([store.claims("run", "a"), other.claims("run", "b")] * 10)

    with_store(url, test)


def test_a_claim_has_one_owner_who_alone_can_renew_or_release_it(start_redis, monkeypatch):
    monkeypatch.setattr("canonbot.stores.redis.PATIENCE", 0.01)
    url = start_redis().url
    client, key = Redis.from_url(url), "canonbot:claim:run:x"

    async def test(store):
        owner, stranger = store.claims("run", "owner"), store.claims("run", "stranger")
        await owner.take("x")
        client.pexpire(key, 5000)
        async with stranger.holding("x"):  # it goes on once its patience has run out
            await stranger.renew()
        assert client.get(key) == b"owner" and client.pttl(key) <= 5000
        await owner.renew()
        await store.flush()
        assert client.pttl(key) > 5000
        await owner.release("x")
        assert client.get(key) is None

    with_store(url, test)


def test_a_busy_worker_leaves_turns_for_another(start_redis):
    url, turns = start_redis().url, []

    async def keep_busy(claims):
        while "b" not in turns and len(turns) < 3000:
            async with claims.holding("x"):
                turns.append("a")

    async def test(store):
        claims = store.claims("run", "a")
        busy = asyncio.gather(*(keep_busy(claims) for _ in range(8)))
        with closing(open_store(url)) as other:
            async with other.claims("run", "b").holding("x"):
                turns.append("b")
        await busy

    with_store(url, test)
    assert len(turns) < 3000


def test_what_was_written_under_a_claim_is_there_for_its_next_holder(start_redis):
    url = start_redis().url

    async def count(store, claims):
        async with claims.holding("x"):
            await store.put("t", {"n": (await store.get("t", "n") or b"") + b"+"})

    async def test(store):
        with closing(open_store(url)) as other:
            workers = [(store, store.claims("run", "a")), (other, other.claims("run", "b"))]
            await asyncio.gather(*(count(*worker) for worker in workers * 30))
        assert await store.get("t", "n") == b"+" * 60

    with_store(url, test)


def test_the_calls_of_many_tasks_share_a_round_trip(start_redis):
    url = start_redis().url
    client = Redis.from_url(url)

    async def write_and_read(store, key):
        await store.put("t", {key: key.encode()})
        assert await store.get("t", key) == key.encode()

    async def test(store):
        before = client.info()["total_reads_processed"]
        await asyncio.gather(*(write_and_read(store, str(n)) for n in range(100)))
        assert client.info()["total_reads_processed"] - before < 10

    with_store(url, test)


def test_a_write_that_a_full_server_refused_fails_every_later_call(start_redis):
    url = start_redis().url
    client = Redis.from_url(url)

    async def test(store):
        client.config_set("maxmemory", 1)
        await store.put("t", {"key": b"value"})
        with pytest.raises(StoreError, match="maxmemory"):
            await store.get("t", "other")
        client.config_set("maxmemory", 0)
        for call in (store.get("t", "key"), store.put("t", {"key": b"value"}), store.flush()):
            with pytest.raises(StoreError, match="maxmemory"):
                await call
        store.try_again()
        await store.put("t", {"other": b"later"})
        assert await store.get_many("t", ["key", "other"]) == [None, b"later"]

    with_store(url, test)


def test_a_server_that_restarts_between_two_calls_is_used_again(start_redis):
    server = start_redis()

    async def test(store):
        await store.put("t", {"key": b"value"})
        server.stop()
        server.start()
        await store.flush()
        assert await store.get("t", "key") == b"value"

    with_store(server.url, test)
    assert Redis.from_url(server.url).exists("canonbot:format")


def test_a_body_that_an_earlier_version_spooled_is_read(start_redis):
    url = start_redis().url
    bodies = {"old": zlib.compress(b"body", 1), "damaged": b"??"}
    Redis.from_url(url).hset("canonbot:spool", mapping=bodies)

    async def test(store):
        return [await store.unspool(ticket) for ticket in (*bodies, "absent")]

    assert with_store(url, test) == [b"body", None, None]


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
    with_store(url, lambda store: store.put("table", {"key": b"value"}, at_once=True))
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


def test_a_hung_server_holds_up_one_batch_and_never_the_reactor(start_redis, monkeypatch):
    monkeypatch.setattr("canonbot.stores.redis._TIMEOUT", 0.5)
    server = start_redis()

    async def test(store):
        with hung(server):
            first = asyncio.create_task(store.get("table", "key"))
            await asyncio.sleep(0.01)
            assert not first.done()
            errors = await asyncio.gather(first, store.flush(), return_exceptions=True)
            assert [type(error) for error in errors] == [StoreError, StoreError]
            with pytest.raises(StoreError):
                store.get("table", "key").send(None)  # without a wait
        store.try_again()
        assert await store.get("table", "key") is None

    with_store(server.url, test)


def test_a_busy_reactor_is_not_taken_for_a_hung_server(start_redis, monkeypatch):
    monkeypatch.setattr("canonbot.stores.redis._TIMEOUT", 0.5)

    async def test(store):
        asked = asyncio.create_task(store.get("table", "key"))
        for _ in range(2):
            await asyncio.sleep(0)
        time.sleep(0.6)
        assert await asked is None

    with_store(start_redis().url, test)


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
