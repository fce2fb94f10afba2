"""Trying a value for ``CANONBOT_IGNORE_SELECTOR`` or ``CANONBOT_IGNORE_JSON`` before suggesting it.

Some stored pages are read again, with and without it. It is withheld if it would hide another kind
of thing than its sample shows, or a value that the spider extracts.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from canonbot.core.compare.ties import tie_between
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.document import Selectors
from canonbot.core.content.elements import TEXT
from canonbot.core.pages import Page, Reader
from canonbot.core.selectors import is_selector
from canonbot.core.urls import Ignored
from canonbot.core.words import words_in
from canonbot.matching.candidates import Candidate
from canonbot.matching.measurer import noise_of
from canonbot.matching.repository import PageRepository, page_id
from canonbot.reports.remedies import MIN_FOR_SUGGESTION, Remedy
from canonbot.reports.rows import IGNORE_JSON
from canonbot.stores.state import State

_SUGGESTIONS = 2
_MAX_OTHER_PAGES = 100
_MAX_BYTES = 4 * 2**20
_MIN_TELLING_VALUE = 3


@dataclass
class _TriedPage:
    page: Page
    left: BlockList
    """The page as it is read with the remedy."""
    hidden: list[Block]
    kinds: set[tuple[str, str, bool]]
    """Of the hidden blocks: the kind, the place, and whether it is money."""

    @property
    def hidden_text(self) -> str:
        return " ".join(block.value for block in self.hidden if block.kind == TEXT)


@dataclass
class _ItemValues:
    """Of the items of one page, as text."""

    now: set[str] = field(default_factory=set)
    news: set[str] = field(default_factory=set)
    """The old and new values in its rows of changes."""


async def suggestions(state: State, remedies: list[Remedy]) -> list[dict[str, Any]]:
    """The first few remedies that pass their trial, as ``stats.json`` lists them."""
    if not remedies:
        return []
    spread = await _spread_of_pages(state)
    paired = {url for remedy in remedies for pair in remedy.pairs for url in pair}
    items = await _item_values(state, {*paired, *spread})
    others = [*(url for url, values in items.items() if values.news), *spread]
    found = []
    for remedy in remedies:
        trial = _Trial(state, remedy)
        pages = await trial.pages_merged(others, items)
        if pages >= MIN_FOR_SUGGESTION:
            first = remedy.sample.differences[0]
            urls = {"url": remedy.url, "other_url": remedy.sample.url}
            sample = {**urls, "this": first.this, "other": first.other}
            found.append({"selector": trial.value, "pages": pages, "sample": sample})
        if len(found) == _SUGGESTIONS:
            break
    return found


async def _spread_of_pages(state: State) -> list[str]:
    """The URLs of some pages from all over the run. Their digests choose them."""
    spread: list[Page] = []
    async for batch in state.pages.batches():
        spread += (page for _, page in batch if page.spooled)
        spread = sorted(spread, key=lambda page: page.body)[:_MAX_OTHER_PAGES]
    return [page.url for page in spread]


async def _item_values(state: State, urls: set[str]) -> dict[str, _ItemValues]:
    """For these URLs, and for some with rows of changes, which are added to them."""
    found: dict[str, _ItemValues] = {}
    most = len(urls) + _MAX_OTHER_PAGES
    async for changes in state.changes.batches():
        for _, change in changes:
            if change.url in urls or len(urls) < most:
                urls.add(change.url)
                values = found.setdefault(change.url, _ItemValues())
                values.news.update(_texts_in(json.loads(change.fields or "{}")))
    async for batch in state.given.batches():
        for version in (version for _, given in batch for version in given.record.versions):
            if version.page.url in urls:
                values = found.setdefault(version.page.url, _ItemValues())
                values.now.update(_texts_in(json.loads(version.values or "{}")))
    return found


class _Trial:
    def __init__(self, state: State, remedy: Remedy) -> None:
        run = state.run
        self._state, self._remedy = state, remedy
        before = Selectors(run.content_selector, run.ignore_selector, run.ignore_json)
        if remedy.setting == IGNORE_JSON:
            self.value = ", ".join([*run.ignore_json, remedy.value])
            after = replace(before, ignore_json=(*run.ignore_json, *remedy.value.split(",")))
        else:
            self.value = ", ".join(filter(None, (run.ignore_selector, remedy.value)))
            after = replace(before, ignore=self.value)
        self._pages, self._reader = PageRepository(state, Reader(before)), Reader(after)
        self._tried: dict[str, _TriedPage] = {}

    async def pages_merged(self, others: list[str], items: dict[str, _ItemValues]) -> int:
        """0 if the remedy is withheld. ``others`` are the URLs of further pages to try it on."""
        remedy = self._remedy
        if remedy.setting != IGNORE_JSON and not is_selector(remedy.value):
            return 0
        await self._read(url for pair in remedy.pairs for url in pair)
        kinds = {kind for tried in self._tried.values() for kind in tried.kinds}
        await self._read(others)
        if not kinds or not self._hides_only(kinds) or not self._hides_one_wording():
            return 0
        for url in self._tried.keys() & items.keys():
            if await self._hides_data(self._tried[url], items[url]):
                return 0
        still_apart = [await self._stay_apart(*pair) for pair in remedy.pairs]
        return remedy.pages - still_apart.count(True)

    async def _read(self, urls: Iterable[str]) -> None:
        room, stored = _MAX_BYTES, self._pages.stored
        for url in (url for url in urls if url not in self._tried):
            page = await stored(page_id(url, rendered=True)) or await stored(url)
            body = await self._pages.body_of(page) if page and page.has_blocks else None
            if page is None or body is None:
                continue
            whole = self._pages.reader.block_list(page, body)
            self._tried[url] = _tried_page(page, whole, self._reader.block_list(page, body))
            room -= len(body)
            if room < 0:
                break

    def _hides_only(self, kinds: set[tuple[str, str, bool]]) -> bool:
        """Whether it hides only these kinds of block, and leaves most of each page's text."""
        return all(
            tried.kinds <= kinds and len(tried.hidden_text) <= tried.left.text_size
            for tried in self._tried.values()
        )

    def _hides_one_wording(self) -> bool:
        """If most pages share a word there, as in "Revision 3", "Sold out" is something else."""
        texts = [_words(tried.hidden_text) for tried in self._tried.values() if tried.hidden_text]
        counts = Counter(word for words in texts for word in words)
        if max(counts.values(), default=0) * 2 <= len(texts):
            return True
        shown = (d for d in self._remedy.sample.differences if d.kind == TEXT)
        sample = _words(" ".join(f"{d.this} {d.other}" for d in shown))
        return all(words & sample for words in texts)

    async def _hides_data(self, tried: _TriedPage, values: _ItemValues) -> bool:
        """Whether an item has a value from what is hidden, or changed because that did."""
        hidden = " ".join(block.value for block in tried.hidden)
        left = " ".join(block.value for block in tried.left.with_scripts if not block.is_ignored)
        if any(len(v) >= _MIN_TELLING_VALUE and v in hidden and v not in left for v in values.now):
            return True
        change = await self._state.changed.get(page_id(tried.page.url, tried.page.rendered))
        places = {block.place.selector for block in tried.hidden}
        if change is None or any(d.place not in places for d in change.differences):
            return False
        # A value that is longer than all that is hidden only holds it, as a page's whole text does.
        return any(len(value) <= len(hidden) for value in values.news)

    async def _stay_apart(self, url: str, other_url: str) -> bool:
        this, other = self._tried.get(url), self._tried.get(other_url)
        if this is None or other is None:
            return False
        run = self._state.run
        tie = tie_between(
            this.page, other.page, Ignored(run.ignore_params, run.ignore_trailing_slash)
        )
        noise = await noise_of(self._state, this.page.site)
        return not Candidate(other.page, "", tie).diff(this.page, this.left, other.left, noise).same


def _tried_page(page: Page, whole: BlockList, left: BlockList) -> _TriedPage:
    kept = Counter((b.place.selector, b.value) for b in left.with_scripts if not b.is_ignored)
    tried = _TriedPage(page, left, [], set())
    for index, block in enumerate(whole.with_scripts):
        kept[block.place.selector, block.value] -= 1
        if kept[block.place.selector, block.value] < 0 and not block.is_ignored:
            tried.hidden.append(block)
            tried.kinds.add((block.kind, block.place.selector, whole.is_money(index, block)))
    return tried


def _words(text: str) -> set[str]:
    """All words with a digit count as one."""
    return {word if word.isalpha() else "#" for word in words_in(text)}


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)
    elif value is not None:
        yield " ".join(str(value).split())
