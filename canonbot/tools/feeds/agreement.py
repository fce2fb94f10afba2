"""Finding the rows of a feed that repeat an earlier row of their group.

The pages are no longer at hand, so less is excused than during the crawl: the row's own address,
and a whole value that is a hash of it, a time within the crawl or the verdict. A random UUID may be
the site's id of a record, so it is excused only where a dry run would have dropped the row.
"""

import re
from collections.abc import Mapping
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple

from canonbot.core.addresses import readdressed
from canonbot.core.items.clocks import BEFORE_START
from canonbot.core.items.fields import Value, flatten
from canonbot.core.times import times_in
from canonbot.core.tokens import HEX, RANDOM_UUID, UUID
from canonbot.core.urls import url_key
from canonbot.core.words import is_named
from canonbot.reports.database import Database, Row
from canonbot.tools.feeds.formats import FeedRow

_QUOTED_KEY = re.compile(r"""['"](\w+)['"]:""")
_ALIASES_HASHED = 100
_ANYWHERE = "http://canonbot.invalid/this/page"
_VERDICT_KEYS = {"group", "url", "verdict", "duplicate"}
_KEPT_APART = ("records/keyed", "kept_for/", "items/other_carried_data")

_SEEN = "CREATE TABLE seen (digest, page, times, PRIMARY KEY (digest, page)) WITHOUT ROWID"
_COUNT = """
INSERT INTO seen VALUES (?, ?, 1) ON CONFLICT (digest, page) DO UPDATE SET times = times + 1
"""
_IS_REPEAT = """
SELECT EXISTS (SELECT 1 FROM seen WHERE digest = ?1 AND page != ?2
    AND times >= (SELECT times FROM seen WHERE digest = ?1 AND page = ?2))
"""


class Membership(NamedTuple):
    """The page that a row's URL names, and its group."""

    page: Row
    anchor: str
    """The ``#section`` that the row adds to the page's URL, if any."""
    representative: str
    aliases: dict[str, None]
    """The group's other URLs, in order."""


class Repeats:
    """``stats`` are the crawl's. ``differing`` fields kept a duplicate, and get no excuse."""

    def __init__(self, db: Database, stats: Mapping[str, Any], differing: set[str]) -> None:
        db.execute(_SEEN)
        self._db = db
        self._ignored = tuple(stats.get("ignore_fields", ()))
        # CSV holds a nested field in the column of its outermost name.
        self._differing = {name.partition(".")[0] for name in differing}
        self._began = int(stats.get("started_at", 0) - BEFORE_START)
        self._ended = stats.get("ended_at", 0)
        counts = stats.get("counts", {})
        # Results before format 3 do not say which rows were kept for their key or carried data.
        is_old = "format" not in stats
        self._keeps_all = is_old and any(name.startswith(_KEPT_APART) for name in counts)
        self._was_dry_run = "items/would_drop" in counts and "items/dropped" not in counts

    def includes(self, row: FeedRow, url_field: str, member: Membership) -> bool:
        if self._keeps_all or member.page.kept or not member.aliases:
            return False
        data = {k: v for k, v in row.items() if k != url_field and not _is_verdict(v)}
        fields = {
            name: found
            for name, found in flatten(data).items()
            if not is_named(name, self._ignored)
        }
        is_repeat = self._count(fields, member, masks_uuids=False)
        if self._was_dry_run and self._count(fields, member, masks_uuids=True):
            return is_repeat or member.page.dropped is not None
        return is_repeat

    def _masked(self, name: str, text: str, member: Membership, masks_uuids: bool) -> str:
        if name.partition(".")[0] in self._differing:
            return text
        if text in member.aliases:  # if the row's URL was overwritten, its page may be any of them
            return _ANYWHERE
        pages = [member.page.url, member.representative]
        if HEX.match(text):
            pages += islice(member.aliases, _ALIASES_HASHED)
        for page in pages:
            if (moved := readdressed(text, page, _ANYWHERE)) != text:
                return moved
        if masks_uuids and UUID.fullmatch(text) and RANDOM_UUID.fullmatch(text.lower()):
            return "\0uuid"
        for found in times_in(text, self._ended):
            is_whole = found.has_date and found.end - found.start == len(text)
            if is_whole and any(self._began <= moment <= self._ended for moment in found.moments):
                return "\0time"
        return text

    def _count(
        self, fields: Mapping[str, list[Value]], member: Membership, masks_uuids: bool
    ) -> bool:
        """Count a row. A page's nth equal row is a repeat if another page has given n of them."""
        values = [
            (position, kind, self._masked(name, text, member, masks_uuids))
            for name, found in fields.items()
            for position, kind, text in found
        ]
        whole = ascii((masks_uuids, member.page.group, member.anchor, sorted(values)))
        seen = (blake2b(whole.encode(), digest_size=16).digest(), url_key(member.page.url))
        self._db.execute(_COUNT, seen)
        return bool(self._db.value(_IS_REPEAT, *seen))


def _is_verdict(value: object) -> bool:
    """Whether it is the value of ``CANONBOT_ITEM_FIELD``: an object, or in CSV its text."""
    if isinstance(value, str) and value.startswith("{"):
        return _VERDICT_KEYS.issubset(_QUOTED_KEY.findall(value))
    return isinstance(value, dict) and _VERDICT_KEYS.issubset(value)
