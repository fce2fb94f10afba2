"""One suite for every store, and what each does with a state that is not its to use."""

import random
import sqlite3
from contextlib import closing

import pytest

from canonbot.errors import SettingError, StoreError
from canonbot.stores import open_store
from tests.harness import free_port
from tests.stores.using import take_turns, used_file, with_store


def test_entries_last_and_tables_are_apart(state):
    entries = {f"key '{number}\" 茶": bytes([number % 256]) for number in range(1200)}

    async def write(store):
        await store.put("a", entries)
        await store.put("b", {"kept": b"old", "gone": b"1"})
        await store.put("b", {"kept": b"new"})
        assert [await store.delete("b", "gone") for _ in range(2)] == [True, False]
        await store.flush()

    async def read(store):
        assert await store.get_many("b", ["kept", "gone"]) == [b"new", None]
        assert await store.get("absent", "kept") is None
        found = [entry async for batch in store.scan("a") for entry in batch]
        assert sorted(found) == sorted(entries.items())
        await store.clear("a")
        assert [batch async for batch in store.scan("a")] == []
        assert await store.get("b", "kept") == b"new"

    with_store(state, write)
    with_store(state, read)


def test_tasks_take_turns(state):
    async def test(store):
        await take_turns([store.claims("run", "a")] * 20)

    with_store(state, test)


def test_the_spool_forgets_its_oldest_at_the_cap(state):
    bodies = [random.Random(number).randbytes(100_000) for number in range(30)]

    async def test(store):
        tickets = [await store.spool(body) for body in bodies]
        return [await store.unspool(ticket) for ticket in tickets]

    found = with_store(state, test, spool_mb=1)
    assert found[-8:] == bodies[-8:]
    assert found[:19] == [None] * 19


def test_a_body_larger_than_the_spool_does_not_empty_it(state):
    async def test(store):
        tickets = [await store.spool(body) for body in (b"small", random.randbytes(2**21))]
        return [await store.unspool(ticket) for ticket in tickets]

    assert with_store(state, test, spool_mb=1) == [b"small", None]


def make_newer(path):
    used_file(path)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def make_foreign(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE customers (name)")


def make_damaged(path):
    used_file(path)
    data = path.read_bytes()
    path.write_bytes(data[:20_000] + b"\xff" * 20_000 + data[40_000:])


def make_cut(path):
    used_file(path)
    path.write_bytes(path.read_bytes()[:50_000])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (make_newer, "has format 99.*upgrade canonbot"),
        (make_foreign, "is not canonbot's"),
        (lambda path: path.write_text("my notes\n" * 200), "is not canonbot's"),
        (make_damaged, "is damaged"),
        (make_cut, "is damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_as_it_was(tmp_path, make, message):
    make(path := tmp_path / "state")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(StoreError, match=message):
        open_store(str(path))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_file_in_use_is_refused(tmp_path):
    path = str(tmp_path / "state")
    with closing(open_store(path)), pytest.raises(StoreError, match="in use by another crawl"):
        open_store(path)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@127.0.0.1:%d",
        "redis://127.0.0.1:%d?password=hunter2",
        "redis://:hunter2/x@127.0.0.1:%d",
    ],
)
def test_an_unreachable_redis_is_a_clear_error_without_the_password(url):
    with pytest.raises(StoreError, match="Redis") as raised:
        open_store(url % free_port())
    assert "hunter2" not in str(raised.value)


def test_a_newer_format_in_redis_is_refused(start_redis):
    from redis import Redis

    url = start_redis().url
    Redis.from_url(url).set("canonbot:format", 99)
    with pytest.raises(StoreError, match="has format 99"):
        open_store(url)


def test_another_kind_of_url_is_refused():
    with pytest.raises(SettingError, match="not postgres://"):
        open_store("postgres://user:secret@127.0.0.1/db")
