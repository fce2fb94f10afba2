"""The revisits that wait for their originals. They are kept on disk, so memory stays flat."""

import sqlite3
from collections.abc import Iterator

from msgspec import msgpack

from canonbot.core.pages import Reply
from canonbot.core.urls import url_key
from canonbot.tools.archives.captures import BodyId, Capture

_SCHEMA = """
CREATE TABLE revisits (page, reply, digest, record, original, moment, scheme);
CREATE INDEX by_page ON revisits (page);
CREATE INDEX by_digest ON revisits (digest);
CREATE INDEX by_record ON revisits (record);
CREATE INDEX by_original ON revisits (original);
"""
# A URL may have had several bodies, so it names one only where digests cannot be compared.
_NEXT = """
SELECT rowid, page, reply FROM revisits
WHERE digest = :digest OR record = :record
   OR (original = :key AND moment IN (0, :moment) AND (scheme = :scheme) IS NOT 1)
LIMIT 1
"""


class WaitingRevisits:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a temporary file
        self._db.executescript(_SCHEMA)

    def __bool__(self) -> bool:
        return self._db.execute("SELECT 1 FROM revisits").fetchone() is not None

    def add(self, revisit: Capture) -> None:
        reply = revisit.reply
        self._db.execute(
            "INSERT INTO revisits VALUES (:page, :reply, :digest, :record, :key, :moment, :scheme)",
            {"page": url_key(reply.url), "reply": msgpack.encode(reply), **_row(revisit.body_id)},
        )

    def take(self, original: BodyId) -> Iterator[Reply]:
        """Remove and yield the revisits of a body. Later revisits of their pages go with them."""
        while row := self._db.execute(_NEXT, _row(original)).fetchone():
            number, page, reply = row
            self._db.execute("DELETE FROM revisits WHERE page = ? AND rowid >= ?", (page, number))
            yield msgpack.decode(reply, type=Reply)

    def page_keys(self) -> Iterator[str]:
        """The key of the page of each revisit that still waits."""
        return (page for (page,) in self._db.execute("SELECT page FROM revisits"))

    def close(self) -> None:
        self._db.close()


def _row(body: BodyId) -> dict[str, str | float | None]:
    """What is missing becomes NULL, which equals nothing. Digests of one scheme are comparable."""
    algorithm, _, value = body.digest.rpartition(":")
    return {
        "digest": body.digest or None,
        "record": body.record or None,
        "key": body.key,
        "moment": body.moment,
        "scheme": f"{algorithm} {len(value)}" if value else None,
    }
