"""A digest that two rows of one group share if they agree field by field.

The pages are no longer at hand, so less is excused than during the crawl: the row's own address,
and a whole value that is a hash of it, a time within the crawl or the verdict. A random UUID may be
the site's id of a record, so it is excused only on request.
"""

import re
from collections.abc import Iterable
from datetime import datetime, timezone
from functools import cached_property
from hashlib import blake2b

from msgspec import ValidationError, convert

from canonbot.core.items.addresses import HEX, is_hash_of, spellings_of
from canonbot.core.items.fields import flatten, is_named
from canonbot.core.items.rewriting import Rewriter
from canonbot.feeds.formats import FeedRow
from canonbot.feeds.index import Membership

_RANDOM_UUID = re.compile(r"[\da-f]{8}-[\da-f]{4}-[1467][\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}")
_EPOCH = re.compile(r"([12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?")
_MAY_BE_HASH = re.compile(rf"{HEX.pattern}|[\da-f-]{{36}}", re.IGNORECASE)
_QUOTED_KEY = re.compile(r"""['"](\w+)['"]:""")
_ALIASES_HASHED = 100
_VERDICT_KEYS = {"group", "url", "verdict", "duplicate"}


class RowDigests:
    """``differing`` fields get no excuse. ``period`` is when the crawl began and ended."""

    def __init__(
        self, ignored: Iterable[str], differing: Iterable[str], period: tuple[float, float]
    ) -> None:
        self._ignored = tuple(ignored)
        # CSV holds a nested field in the column of its outermost name.
        self._differing = {name.partition(".")[0] for name in differing}
        self._period = period

    def digest(self, row: FeedRow, url_field: str, member: Membership, masks_uuids: bool) -> bytes:
        data = {k: v for k, v in row.items() if k != url_field and not _is_verdict(v)}
        address = _OwnAddress(member)
        parts = [
            (position, kind, self._compared(name, text, address, masks_uuids))
            for name, values in flatten(data).items()
            if not is_named(name, self._ignored)
            for position, kind, text in values
        ]
        whole = ascii((masks_uuids, member.group, member.anchor, sorted(parts)))
        return blake2b(whole.encode(), digest_size=16).digest()

    def _compared(self, name: str, text: str, address: "_OwnAddress", masks_uuids: bool) -> str:
        if name.partition(".")[0] in self._differing:
            return text
        if masks_uuids and _RANDOM_UUID.fullmatch(text.lower()):
            return "\0uuid"
        began, ended = self._period
        if any(began <= moment <= ended for moment in _moments(text)):
            return "\0time"
        return "\0hash" if address.has_hash(text) else address.replace(text)


class _OwnAddress:
    """If the row's URL was overwritten with the canonical, its page may be any of the aliases."""

    def __init__(self, member: Membership) -> None:
        self._urls = (member.page, member.representative)
        self._aliases = member.aliases

    @cached_property
    def _rewriter(self) -> Rewriter:
        return Rewriter(*self._urls)

    def replace(self, text: str) -> str:
        """The text as the representative would have given it."""
        page, representative = self._urls
        if text in self._aliases:
            return representative
        return text if page == representative else next(self._rewriter.versions(text), text)

    def has_hash(self, text: str) -> bool:
        if not _MAY_BE_HASH.fullmatch(text):
            return False
        spellings = {spelling for url in self._urls for spelling in spellings_of(url)}
        return is_hash_of(text, map(str.encode, [*spellings, *self._aliases[:_ALIASES_HASHED]]))


def _moments(text: str) -> list[float]:
    """The timestamps that a value could stand for: with no zone given, local time or UTC.

    >>> _moments("2001-09-09T01:46:40Z"), _moments("1000000000123"), _moments("7")
    ([1000000000.0], [1000000000.0], [])
    """
    epoch = _EPOCH.fullmatch(text)
    if epoch:
        return [float(epoch[1])]
    try:
        moment = convert(text, datetime)
        as_utc = moment.replace(tzinfo=moment.tzinfo or timezone.utc)
        return list({moment.timestamp(), as_utc.timestamp()})
    except (ValidationError, ValueError, OverflowError, OSError):
        return []


def _is_verdict(value: object) -> bool:
    """Whether it is the value of ``CANONBOT_ITEM_FIELD``: an object, or in CSV its text."""
    if isinstance(value, str) and value.startswith("{"):
        return _VERDICT_KEYS.issubset(_QUOTED_KEY.findall(value))
    return isinstance(value, dict) and _VERDICT_KEYS.issubset(value)
