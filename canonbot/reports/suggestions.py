"""Trying a value for ``CANONBOT_IGNORE_SELECTOR`` or ``CANONBOT_IGNORE_JSON`` before suggesting it.

Some stored pages are read again, with and without it. It is withheld if it would hide another kind
of thing than it does on the pages that call for it, or a value that the spider extracts.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from canonbot.core.content.blocks import BlockList
from canonbot.core.content.document import Selectors
from canonbot.core.content.elements import TEXT
from canonbot.core.items.fields import flatten
from canonbot.core.reader import Reader
from canonbot.core.selectors import is_selector
from canonbot.core.words import words_in
from canonbot.matching.repository import PageRepository, page_id
from canonbot.reports.database import IGNORE_JSON, Database
from canonbot.stores.state import State

_SUGGESTIONS = 2
_MIN_PAGES = 3
_MAX_TRIED = 4
_MAX_PAIRS = 50
_MAX_OTHER_PAGES = 100
_MAX_BYTES = 4 * 2**20
_MIN_TELLING_VALUE = 3

# The copies in a group have merged already, so only its first page with a remedy counts.
_CALLING = """
SELECT id, grp, remedy, is_refused, min(is_duplicate || url) FROM pages WHERE remedy NOTNULL
GROUP BY grp
"""
# Those that would merge pages with their own targets come first.
_COMMONEST = f"""
SELECT remedy, count(*) FROM ({_CALLING}) WHERE remedy GLOB ? GROUP BY remedy HAVING count(*) >= ?
ORDER BY sum(is_refused) DESC, count(*) DESC, min(grp) LIMIT ?
"""
_HAS_REMEDY = f"id IN (SELECT id FROM ({_CALLING}) WHERE remedy = ?)"
# ``by_none`` is a digest of the URL, so these are from all over the run.
_SPREAD = "SELECT url FROM pages WHERE is_document AND is_page ORDER BY by_none LIMIT ?"


@dataclass
class _ItemValues:
    """By the URL of their page, as text."""

    now: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    news: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The old and new values in its rows of changes."""


class _TriedPage:
    """What a remedy hides on one page. ``whole`` is read without it, and ``left`` with it."""

    def __init__(self, whole: BlockList, left: BlockList) -> None:
        self._room = left.text_size
        self._hidden = self.text = ""
        self.kinds: set[tuple[str, str, bool]] = set()
        """Of the hidden blocks: the kind, the place, and whether it is money."""
        kept: Counter[tuple[str, str]] = Counter()
        values = []
        for block in left.with_scripts:
            if not block.is_ignored:
                kept[block.place.selector, block.value] += 1
                values.append(block.value)
        self._left = " ".join(values)
        for index, block in enumerate(whole.with_scripts):
            place = block.place.selector
            kept[place, block.value] -= 1
            if kept[place, block.value] < 0 and not block.is_ignored:
                self.kinds.add((block.kind, place, whole.is_money(index, block)))
                self._hidden += f"{block.value} "
                if block.kind == TEXT:
                    self.text += f"{block.value} "

    @property
    def loses_most_text(self) -> bool:
        return len(self.text) > self._room

    def hides_data(self, now: set[str], news: set[str]) -> bool:
        """Whether an item has a value that only the hidden part gives, or one that it may explain.

        A spider may convert what it reads, so a value that has changed need not stand there. One
        that is longer than all that is hidden only holds it, as a page's whole text does.
        """
        return any(len(value) < len(self._hidden) for value in news) or any(
            len(value) >= _MIN_TELLING_VALUE and value in self._hidden and value not in self._left
            for value in now
        )


async def suggestions(db: Database, state: State, setting: str) -> list[dict[str, Any]]:
    """The first few remedies that pass their trial, as ``stats.json`` lists them."""
    found = []
    for remedy, pages in db.execute(
        _COMMONEST, (f"{setting}=*", _MIN_PAGES, _MAX_TRIED)
    ).fetchall():
        paired, comparisons = [], []
        for row in db.rows(_HAS_REMEDY, remedy, most=_MAX_PAIRS):
            assert row.evidence is not None
            comparison = row.evidence.remediable
            assert comparison is not None
            paired += [row.url, comparison.url]
            comparisons.append(comparison)
        trial = _Trial(state, setting, remedy.removeprefix(f"{setting}="))
        others = list(db.column(_SPREAD, _MAX_OTHER_PAGES))
        if await trial.passes(paired, others):
            first = comparisons[0].differences[0]
            sample = {"url": paired[0], "other_url": paired[1]}
            sample |= {"this": first.this, "other": first.other}
            found.append({"selector": trial.value, "pages": pages, "sample": sample})
        if len(found) == _SUGGESTIONS:
            break
    return found


class _Trial:
    def __init__(self, state: State, setting: str, value: str) -> None:
        run = state.run
        before = Selectors(run.content_selector, run.ignore_selector, run.ignore_json)
        if setting == IGNORE_JSON:
            self.value = ", ".join([*run.ignore_json, value])
            after = replace(before, ignore_json=(*run.ignore_json, *value.split(",")))
        else:
            self.value = f"{run.ignore_selector}, {value}".removeprefix(", ")
            after = replace(before, ignore=self.value)
        self._state = state
        self._pages, self._reader = PageRepository(state, Reader(before)), Reader(after)
        self._tried: dict[str, _TriedPage] = {}

    async def passes(self, paired: list[str], others: list[str]) -> bool:
        """``paired`` are the URLs of the pages that call for it, and of those they differ from."""
        if not is_selector(self._reader.selectors.ignore):
            return False
        await self._read(paired)
        kinds = {kind for page in self._tried.values() for kind in page.kinds}
        items = await _item_values(self._state, {*paired, *others})
        await self._read([*items.news, *others])
        for url, page in self._tried.items():
            if page.loses_most_text or not page.kinds <= kinds:
                return False
            if page.hides_data(items.now[url], items.news[url]):
                return False
        return bool(kinds) and self._hides_one_wording()

    async def _read(self, urls: Iterable[str]) -> None:
        room, stored = _MAX_BYTES, self._pages.stored
        for url in dict.fromkeys(urls):
            page = await stored(page_id(url, rendered=True)) or await stored(url)
            if page is None or not (body := await self._pages.body_of(page)):
                continue
            self._tried[url] = _TriedPage(
                self._pages.reader.block_list(page, body),
                self._reader.block_list(page, body),
            )
            room -= len(body)
            if room < 0:
                break

    def _hides_one_wording(self) -> bool:
        """If most pages share a word there, as in "Revision 3", all must: "Sold out" is data."""
        texts = [_words(page.text) for page in self._tried.values() if page.text]
        sharing = max(Counter(chain(*texts)).values(), default=0)
        return sharing == len(texts) or sharing * 2 <= len(texts)


async def _item_values(state: State, urls: set[str]) -> _ItemValues:
    """For these URLs, and for some more that have rows of changes."""
    found = _ItemValues()
    async for _, change in state.changes.items():
        if change.url in urls or len(found.news) < _MAX_OTHER_PAGES:
            found.news[change.url] |= _texts_in(change.fields)
    urls = {*urls, *found.news}
    async for _, given in state.given.items():
        for version in given.record.versions:
            if version.page.url in urls:
                found.now[version.page.url] |= _texts_in(version.values)
    return found


def _texts_in(fields: str) -> set[str]:
    """
    >>> sorted(_texts_in('{"name": "Green  tea", "offers": [{"price": 5}], "note": null}'))
    ['5', 'Green tea']
    """
    values = flatten(json.loads(fields or "{}")).values()
    return {" ".join(value.text.split()) for found in values for value in found} - {""}


def _words(text: str) -> set[str]:
    """All words with a digit count as one."""
    return {word if word.isalpha() else "#" for word in words_in(text)}
