"""Which pages a run has read, and what they still link to.

A status of 200 proves nothing: a challenge, a login form and an apology have it too. A page that
led to records was read only if it still gives records, or leads to pages that do.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from html import unescape

from selectolax.lexbor import LexborHTMLParser

from canonbot.core.urls import resolve, site_of, split, url_key
from canonbot.core.words import DIGITS
from canonbot.ledger.requests import has_failed, is_ok, request_id
from canonbot.stores.records import Outcome
from canonbot.stores.state import State

RUNS_TO_BE_SURE = 3

_WORD = re.compile(r"""[^\s"'<>\[\]{},]+""")


def list_of(url: str) -> str:
    """A name that the numbered pages of one list share.

    >>> list_of("http://h/tea/page/2?sort=new") == list_of("http://h/tea/page/13")
    True
    """
    return site_of(url) + DIGITS.sub("", url.partition("?")[0])


def is_a_list(outcome: Outcome) -> bool:
    return outcome.leads or outcome.items > 1


class Coverage:
    """Judges the outcomes of a run's requests against those of earlier runs."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._today = state.outcomes
        self._past = state.past_outcomes
        self.read: Counter[str] = Counter()
        """By site, the pages that gave records or led to them."""
        self.requests = self.failures = 0
        self.unread: dict[str, Outcome] = {}
        """The lists that were not read, or not asked for, by id."""

    async def survey(self) -> None:
        await self._mark_leads()
        async for batch in self._today.batches():
            for _, outcome in batch:
                self.requests += 1
                if has_failed(outcome):
                    self.failures += 1
                if await self.was_read(outcome):
                    self.read[site_of(outcome.url)] += 1
                elif await self._continues_a_list(outcome):
                    self.unread[outcome.id] = outcome
        async for batch in self._past.batches():
            for key, past in batch:
                if is_a_list(past) and len(past.unread_in) < RUNS_TO_BE_SURE:
                    today = await self._today.get(key)
                    if today is None or not await self.was_read(today):
                        self.unread[key] = past

    async def _continues_a_list(self, outcome: Outcome) -> bool:
        """A new page of a list may hold rows that have moved there."""
        parent = await self._today.get(outcome.parent)
        if parent is None or await self._past.get(outcome.id) is not None:
            return False
        return (
            is_a_list(parent) and parent.items != 1 and list_of(parent.url) == list_of(outcome.url)
        )

    async def was_read(self, outcome: Outcome) -> bool:
        leads = outcome.leads and outcome.links > 0
        if outcome.is_notice or has_failed(outcome):
            return False
        if is_ok(outcome) and (leads or outcome.items > 1):
            return True
        past = await self._past.get(outcome.id) or outcome
        if not is_a_list(past):
            return leads or (is_ok(outcome) and outcome.items > 0)
        # Some spiders make an item of any page, so one item counts only under the old title.
        if DIGITS.sub("", outcome.title) != DIGITS.sub("", past.title):
            return False
        if leads or outcome.items or (outcome.group and outcome.group == past.group):
            return True
        # Another list may have been the first to lead to all its records.
        links = await self._links_of(outcome, ()) if outcome.links else ()
        linked = await self._today.get_many([request_id("GET", key) for key in links])
        return any(one is not None and one.items for one in linked)

    async def _mark_leads(self) -> None:
        async for batch in self._today.batches():
            keys = {outcome.parent for _, outcome in batch if outcome.items}
            while keys:
                found = await self._today.get_many(list(keys))
                parents = {parent.id: parent for parent in found if parent and not parent.leads}
                for parent in parents.values():
                    parent.leads = True
                await self._today.put_many(parents)
                keys = {parent.parent for parent in parents.values()}

    async def still_linked(self, keys: Collection[str]) -> dict[str, str]:
        """For each of these URLs that a reply of this run may link to: that reply's URL."""
        linked: dict[str, str] = {}
        async for batch in self._today.batches():
            for _, outcome in batch:
                if is_ok(outcome) and not outcome.is_notice:
                    found = await self._links_of(outcome, keys)
                    linked |= {
                        key: outcome.url for key in found if key in keys and key != outcome.url
                    }
        return linked

    async def _links_of(self, outcome: Outcome, wanted: Collection[str]) -> Collection[str]:
        """A list whose body has left the spool may link to anything."""
        body = await self._state.store.unspool(outcome.spooled) if outcome.spooled else None
        if body is None:
            return wanted if outcome.leads else ()
        text = body.decode(outcome.encoding or "utf-8", "replace")
        if outcome.encoding:
            return set(_links_in_html(text, outcome.url, outcome.encoding))
        words = set(_WORD.findall(unescape(text).replace("\\/", "/")))
        urls = (resolve(outcome.url, word) for word in words if "/" in word)
        # An API may give only the id or slug from which the spider builds a URL.
        by_name = (key for key in wanted if split(key)[1].rstrip("/").rpartition("/")[2] in words)
        return {*(url_key(url) for url in urls if url), *by_name}

    async def remember(self, is_whole_run: bool) -> None:
        """Keep this run's outcomes for the next. One that was not read replaces no better one."""
        await self._mark_leads()
        run = self._state.id
        async for batch in self._today.batches():
            for key, outcome in batch:
                past = await self._past.get(key)
                if past is None or (is_whole_run and not (past.items or past.leads)):
                    await self._past.put(key, _without_notice(outcome))
                elif await self.was_read(outcome):
                    outcome.leads |= past.leads and not is_whole_run
                    await self._past.put(key, outcome)
        for key in self.unread:
            past = await self._past.get(key)
            if past is not None and run not in past.unread_in and self.read[site_of(past.url)]:
                past.unread_in = [*past.unread_in, run]
                await self._past.put(key, past)


def _without_notice(outcome: Outcome) -> Outcome:
    """A notice must not become what the next run takes for the page."""
    if outcome.is_notice:
        outcome.content, outcome.items = None, 0
    return outcome


def _links_in_html(text: str, url: str, encoding: str) -> Iterator[str]:
    tree = LexborHTMLParser(text)
    base = tree.css_first("base[href]")
    start = (base and resolve(url, base.attrs.sget("href"))) or url
    for node in tree.css("a[href], area[href], link[rel~=next]"):
        found = resolve(start, node.attrs.sget("href").strip(), encoding)
        if found is not None:
            yield url_key(found)
