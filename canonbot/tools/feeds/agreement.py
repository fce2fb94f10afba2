"""A digest that two rows of one group share if they agree field by field.

The pages are no longer at hand, so less is excused than during the crawl: the row's own address,
and a whole value that is a hash of it, a time within the crawl or the verdict. A random UUID may be
the site's id of a record, so it is excused only on request.
"""

import re
from collections.abc import Iterable
from hashlib import blake2b
from itertools import islice

from canonbot.core.addresses import readdressed
from canonbot.core.items.fields import flatten
from canonbot.core.times import times_in
from canonbot.core.tokens import HEX, RANDOM_UUID, UUID
from canonbot.core.words import is_named
from canonbot.tools.feeds.formats import FeedRow
from canonbot.tools.feeds.index import Membership

_QUOTED_KEY = re.compile(r"""['"](\w+)['"]:""")
_ALIASES_HASHED = 100
_ANYWHERE = "http://canonbot.invalid/this/page"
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
        parts = [
            (position, kind, self._compared(name, text, member, masks_uuids))
            for name, values in flatten(data).items()
            if not is_named(name, self._ignored)
            for position, kind, text in values
        ]
        whole = ascii((masks_uuids, member.page.group, member.anchor, sorted(parts)))
        return blake2b(whole.encode(), digest_size=16).digest()

    def _compared(self, name: str, text: str, member: Membership, masks_uuids: bool) -> str:
        if name.partition(".")[0] in self._differing:
            return text
        moved = _without_address(text, member)
        if moved is not None:
            return moved
        if masks_uuids and UUID.fullmatch(text) and RANDOM_UUID.fullmatch(text.lower()):
            return "\0uuid"
        began, ended = self._period
        for found in times_in(text, ended):
            is_whole = found.has_date and found.end - found.start == len(text)
            if is_whole and any(int(began) <= moment <= ended for moment in found.moments):
                return "\0time"
        return text


def _without_address(text: str, member: Membership) -> str | None:
    """None if it is no address. If the row's URL was overwritten, its page may be any alias."""
    if text in member.aliases:
        return _ANYWHERE
    pages = [member.page.url, member.representative]
    if HEX.match(text):
        pages += islice(member.aliases, _ALIASES_HASHED)
    moved = (readdressed(text, page, _ANYWHERE) for page in pages)
    return next((version for version in moved if version != text), None)


def _is_verdict(value: object) -> bool:
    """Whether it is the value of ``CANONBOT_ITEM_FIELD``: an object, or in CSV its text."""
    if isinstance(value, str) and value.startswith("{"):
        return _VERDICT_KEYS.issubset(_QUOTED_KEY.findall(value))
    return isinstance(value, dict) and _VERDICT_KEYS.issubset(value)
