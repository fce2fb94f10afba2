"""State in one SQLite file, which one crawl holds at a time.

Writes are committed in batches. A crash loses the last batch and nothing else, which can repeat a
content but cannot lose one. A file that is not ours to use is left as it was.
"""

import sqlite3
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from canonbot.errors import StoreError
from canonbot.stores.base import BATCH, FORMAT, format_problem
from canonbot.stores.spool import FileSpool, spool_of

APPLICATION_ID = 0x434E4254  # "CNBT"
DEFAULT_SPOOL_MB = 1024

_WRITES_PER_COMMIT = 20_000
_CACHE_KB = 48_000
_NEW_VALUE = "value = excluded.value"


class SqliteStore:
    shared = False

    def __init__(self, path: Path, spool_mb: int | None = None) -> None:
        self.location = str(path)
        self._claims: dict[str, str] = {}
        self._writes = 0
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = self._connect(path)
            self._tables = self._existing_tables()
            cap = DEFAULT_SPOOL_MB if spool_mb is None else spool_mb
            self._spool = FileSpool(spool_of(path), cap << 20)
        except (OSError, sqlite3.Error) as error:
            raise self._refusal(_explain(error)) from None

    def _connect(self, path: Path) -> sqlite3.Connection:
        is_new = not path.exists() or not path.stat().st_size
        if not is_new:
            self._check_header(path)
        db = sqlite3.connect(path, timeout=0, isolation_level=None)
        try:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.execute("BEGIN EXCLUSIVE")
            if not db.execute("PRAGMA application_id").fetchone()[0]:
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT}")
            elif problem := format_problem(db.execute("PRAGMA user_version").fetchone()[0]):
                raise self._refusal(problem)
            elif (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise self._refusal(f"is damaged ({verdict.splitlines()[-1]})")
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
        uri = f"{path.resolve().as_uri()}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as db:
            # After a crash in a checkpoint the header may count pages that only the log has yet.
            db.execute("PRAGMA writable_schema = ON")
            ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
            problem = format_problem(db.execute("PRAGMA user_version").fetchone()[0] if ours else 0)
        if problem:
            raise self._refusal(problem)

    def _refusal(self, problem: str) -> StoreError:
        return StoreError(
            f"The state file {self.location} {problem}. It was left as it was; "
            "CANONBOT_STATE can name another."
        )

    def _existing_tables(self) -> set[str]:
        rows = self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {name for (name,) in rows}

    def _read(self, table: str, sql: str, args: Sequence[object]) -> list[Any]:
        if table not in self._tables:
            return []
        try:
            return self._db.execute(sql, args).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _write(self, table: str, sql: str, rows: Iterable[Sequence[object]]) -> int:
        db = self._db
        try:
            if not db.in_transaction:
                db.execute("BEGIN")
            if table not in self._tables:
                db.execute(f'CREATE TABLE IF NOT EXISTS "{table}" (key TEXT PRIMARY KEY, value)')
                self._tables.add(table)
            changed = db.executemany(sql, rows).rowcount
        except sqlite3.Error as error:
            raise self._failure(error) from error
        self._writes += changed
        if self._writes >= _WRITES_PER_COMMIT:
            self._commit()
        return changed

    def _commit(self) -> None:
        self._writes = 0
        try:
            self._db.commit()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> StoreError:
        try:
            self._db.rollback()
            self._tables = self._existing_tables()
        except sqlite3.Error:
            self._tables = set()
        return StoreError(f"The state file {self.location} cannot be used: {error}")

    async def get(self, table: str, key: str) -> bytes | None:
        rows = self._read(table, f'SELECT value FROM "{table}" WHERE key = ?', (key,))
        return rows[0][0] if rows else None

    async def get_many(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        sql = f'SELECT key, value FROM "{table}" WHERE key IN ({",".join("?" * len(keys))})'
        found = dict(self._read(table, sql, keys))
        return [found.get(key) for key in keys]

    async def put(self, table: str, entries: Mapping[str, bytes]) -> None:
        sql = f'INSERT INTO "{table}" VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET {_NEW_VALUE}'
        self._write(table, sql, entries.items())

    async def delete(self, table: str, key: str) -> bool:
        return bool(self._write(table, f'DELETE FROM "{table}" WHERE key = ?', [(key,)]))

    async def scan(self, table: str) -> AsyncIterator[list[tuple[str, bytes]]]:
        sql = f'SELECT rowid, key, value FROM "{table}" WHERE rowid > ? ORDER BY rowid LIMIT ?'
        last = 0
        while rows := self._read(table, sql, (last, BATCH)):
            last = rows[-1][0]
            yield [row[1:] for row in rows]

    async def clear(self, table: str) -> None:
        self._read(table, f'DROP TABLE "{table}"', ())
        self._tables.discard(table)

    async def claim(self, name: str, owner: str) -> bool:
        # The lock on the file keeps other processes out, so claims need not be written to it.
        return self._claims.setdefault(name, owner) == owner

    async def release(self, name: str, owner: str) -> None:
        if self._claims.get(name) == owner:
            del self._claims[name]

    async def spool(self, data: bytes) -> str:
        try:
            return self._spool.write(data)
        except OSError as error:
            raise StoreError(f"The spool beside {self.location} cannot be used: {error}") from error

    async def unspool(self, ticket: str) -> bytes | None:
        return self._spool.read(ticket)

    async def flush(self) -> None:
        self._commit()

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
