"""State in one SQLite file, which one crawl holds at a time.

Writes are committed in batches. A crash loses the last batch and nothing else, which can repeat a
content but cannot lose one. A file that is not ours to use is left as it was.
"""

import os
import sqlite3
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from canonbot.errors import StoreError
from canonbot.stores.base import BATCH, FORMAT, check_format
from canonbot.stores.claims import Claims
from canonbot.stores.files import FileSpool, spool_of

APPLICATION_ID = 0x434E4254  # "CNBT"
DEFAULT_SPOOL_MB = 1024

_WRITES_PER_COMMIT = 20_000
_CACHE_KB = 16_000
_COLUMNS = "(key TEXT PRIMARY KEY, value)"
_UPSERT = "ON CONFLICT (key) DO UPDATE SET value = excluded.value"
_NOTHING: Mapping[str, bytes] = {}


class SqliteStore:
    shared = False

    def __init__(self, path: Path, spool_mb: int | None = None) -> None:
        if sqlite3.sqlite_version_info < (3, 24):  # the first with _UPSERT
            raise StoreError(
                f"canonbot needs SQLite 3.24 or later, and Python has {sqlite3.sqlite_version}. "
                "Use a newer Python, or set CANONBOT_STATE to a redis:// URL."
            )
        self.location = str(path)
        self.spool_cap = (DEFAULT_SPOOL_MB if spool_mb is None else spool_mb) << 20
        self.spool_tag = ""
        self._pending: dict[str, dict[str, bytes]] = {}
        self._uncommitted = 0
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            for needed in (path.parent, path):
                if needed.exists() and not os.access(needed, os.W_OK):
                    raise self._refusal(f"cannot be written, as {needed} is read-only")
            self._db = self._connect(path)
            self.format: int = self._db.execute("PRAGMA user_version").fetchone()[0]
            tables = self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            self._tables = {name for (name,) in tables}
            self._spool = FileSpool(spool_of(path), self.spool_cap)
        except (OSError, sqlite3.Error) as error:
            raise self._refusal(_explain(error)) from None

    def _connect(self, path: Path) -> sqlite3.Connection:
        if path.exists() and path.stat().st_size:
            self._check_header(path)
        else:
            path.touch(0o600)  # SQLite gives its log the same permissions
        # The reactor may run in another thread than the one that built the crawler.
        db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.execute("BEGIN EXCLUSIVE")
            if not db.execute("PRAGMA application_id").fetchone()[0]:
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT}")
            check_format(db.execute("PRAGMA user_version").fetchone()[0], self._refusal)
            check = db.execute("PRAGMA quick_check(1)").fetchone()[0]
            if check != "ok":
                raise self._refusal(f"is damaged ({check.splitlines()[-1]})")
            db.execute("COMMIT")
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA wal_autocheckpoint = 8000")
            db.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
        except BaseException:
            db.close()
            raise
        return db

    def _check_header(self, path: Path) -> None:
        """Look without locking or recovering, either of which could change a stranger's file."""
        uri = path.resolve().as_uri()
        if not uri.startswith("file:///"):  # SQLite wants the host of a UNC path in the URI's path
            uri = uri.replace("file://", "file:////", 1)
        with closing(sqlite3.connect(f"{uri}?immutable=1", uri=True)) as db:
            # After a crash in a checkpoint the header may count pages that only the log has yet.
            db.execute("PRAGMA writable_schema = ON")
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise self._refusal("is not canonbot's")
            check_format(db.execute("PRAGMA user_version").fetchone()[0], self._refusal)

    def _refusal(self, problem: str) -> StoreError:
        return StoreError(
            f"The state file {self.location} {problem}. It was left as it was; "
            "CANONBOT_STATE can name another."
        )

    def _run(self, sql: str, args: Sequence[object] = ()) -> list[Any]:
        try:
            return self._db.execute(sql, args).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _query(self, table: str, sql: str, args: Sequence[object]) -> list[Any]:
        return self._run(sql, args) if table in self._tables else []

    def _commit(self) -> None:
        pending, self._pending, self._uncommitted = self._pending, {}, 0
        self._write(pending)

    def _write(self, pending: Mapping[str, Mapping[str, bytes]]) -> None:
        """One statement for each table costs far less than one for each entry."""
        try:
            with self._db as db:  # commits, or rolls back
                db.execute("BEGIN")
                for table, rows in pending.items():
                    db.execute(f'CREATE TABLE IF NOT EXISTS "{table}" {_COLUMNS}')
                    db.executemany(f'INSERT INTO "{table}" VALUES (?, ?) {_UPSERT}', rows.items())
        except sqlite3.Error as error:
            raise self._failure(error) from error
        self._tables.update(pending)

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(f"The state file {self.location} cannot be used: {error}")

    async def set_format(self, version: int) -> None:
        self._run(f"PRAGMA user_version = {version}")
        self.format = version

    async def get(self, table: str, key: str) -> bytes | None:
        return self._get(table, key)

    def _get(self, table: str, key: str) -> bytes | None:
        value = self._pending.get(table, _NOTHING).get(key)
        if value is not None:
            return value
        rows = self._query(table, f'SELECT value FROM "{table}" WHERE key = ?', (key,))
        return rows[0][0] if rows else None

    async def get_many(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        return [self._get(table, key) for key in keys]

    async def put(self, table: str, entries: Mapping[str, bytes], at_once: bool = False) -> None:
        self._pending.setdefault(table, {}).update(entries)
        self._uncommitted += len(entries)
        if self._uncommitted >= _WRITES_PER_COMMIT:
            self._commit()
        elif at_once:
            self._write({table: self._pending.pop(table)})

    async def delete(self, table: str, key: str) -> bool:
        found = await self.get(table, key) is not None
        self._pending.get(table, {}).pop(key, None)
        self._query(table, f'DELETE FROM "{table}" WHERE key = ?', (key,))
        return found

    async def scan(self, table: str) -> AsyncIterator[list[tuple[str, bytes]]]:
        self._commit()
        sql = f'SELECT rowid, key, value FROM "{table}" WHERE rowid > ? ORDER BY rowid LIMIT ?'
        last = 0
        while rows := self._query(table, sql, (last, BATCH)):
            last = rows[-1][0]
            yield [row[1:] for row in rows]

    async def clear(self, table: str) -> None:
        self._pending.pop(table, None)
        self._run(f'DROP TABLE IF EXISTS "{table}"')
        self._tables.discard(table)

    def claims(self, run: str, owner: str) -> Claims:
        """The lock on the file keeps other workers out."""
        return Claims()

    async def spool(self, data: bytes) -> str:
        try:
            return self._spool.write(data, self.spool_tag)
        except OSError as error:
            raise StoreError(f"The spool beside {self.location} cannot be used: {error}") from error

    async def unspool(self, ticket: str) -> bytes | None:
        return self._spool.read(ticket)

    async def has_other_bodies(self) -> bool:
        return bool(self._spool.files_without(self.spool_tag))

    async def discard_other_bodies(self) -> None:
        for name in self._spool.files_without(self.spool_tag):
            self._spool.discard(name)

    async def flush(self) -> None:
        self._commit()

    def try_again(self) -> None:
        """Every call reaches the file."""

    def close(self) -> None:
        self._spool.close()
        self._db.close()


def _explain(error: Exception) -> str:
    message = str(error)
    if "locked" in message:
        return "is in use by another crawl"
    if "not a database" in message:
        return "is not canonbot's"
    if "malformed" in message:
        return f"is damaged ({message})"
    return f"cannot be opened ({message})"
