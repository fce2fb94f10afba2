"""Opening a state and an output folder on other people's machines."""

import asyncio
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from canonbot.config import Config
from canonbot.crawling.startup import open_run
from canonbot.errors import CanonbotError, SettingError, StoreError
from canonbot.stores import open_store
from tests.stores.using import used_file


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def open_and_close(jobdir=None, **settings):
    with ExitStack() as cleanup:
        return open_run(Config(**settings), "spider", jobdir, cleanup)[0].store.location


def test_a_run_opened_in_one_thread_is_used_in_another():
    with ExitStack() as cleanup, ThreadPoolExecutor(1) as reactor:
        store = open_run(Config(), "spider", None, cleanup)[0].store
        for step in (store.put("table", {"key": b"value"}), store.flush()):
            reactor.submit(asyncio.run, step).result()
        reactor.submit(cleanup.close).result()


@pytest.mark.parametrize(
    "state", ["localhost:6379", "127.0.0.1:6379/0", "[::1]:6379", ":hunter2@localhost:6379"]
)
def test_an_address_without_a_scheme_is_not_taken_for_a_file(state):
    with pytest.raises(SettingError, match=r"CANONBOT_STATE.*redis://") as raised:
        open_and_close(state=state)
    assert "hunter2" not in str(raised.value)


def test_a_state_file_that_is_named_like_an_address_still_opens(tmp_path):
    for state in ("./shop:1", "shop:1"):
        assert open_and_close(state=state) == str(tmp_path / "shop:1")


def test_an_old_sqlite_is_refused(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.22.0")
    with pytest.raises(StoreError, match=r"3\.24.*3\.22\.0"):
        open_store("state")


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"output": "locked"}, "Set CANONBOT_OUTPUT"),
        ({"state": "locked/state"}, "cannot be written.*CANONBOT_STATE"),
        ({"jobdir": "locked"}, "cannot be written.*CANONBOT_STATE"),
    ],
)
def test_a_read_only_folder_says_what_to_set(monkeypatch, settings, advice):
    """Root may write anywhere, so the refusal is simulated."""
    monkeypatch.setattr(os, "access", lambda path, mode, **_: Path(path).name != "locked")
    with pytest.raises(CanonbotError, match=advice):
        open_and_close(**settings)


def test_a_state_opens_on_a_unc_path(tmp_path, monkeypatch):
    r"""On Windows, the URI of \\host\share\state is file://host/share/state."""
    used_file(path := tmp_path / "my state #1")
    uri = path.as_uri().replace("file:///", "file://")
    monkeypatch.setattr(Path, "as_uri", lambda _: uri)
    with closing(open_store(str(path))) as store:
        assert asyncio.run(store.get("t", "1"))
