"""Which pages a run has read, judged by what each of them gave before.

A status of 200 proves nothing: a challenge, a login form and an apology have it too. A page was
read only if it still gives records, or leads to pages that do.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from canonbot.core.urls import site_of
from canonbot.matching.repository import PageRepository
from canonbot.records.outcomes import CUT_SHORT, REMOVED, has_failed, is_ok
from canonbot.stores.records import Outcome
from canonbot.stores.state import State

_NUMBER = re.compile(r"\d+")


def list_of(url: str) -> str:
    """A name that the numbered pages of one list share.

    >>> list_of("http://h/tea/page/2?sort=new") == list_of("http://h/tea/page/13")
    True
    """
    return site_of(url) + _NUMBER.sub("", url.partition("?")[0])


@dataclass
class Coverage:
    items: Counter[str] = field(default_factory=Counter)
    """By site."""
    failed: set[tuple[str, str]] = field(default_factory=set)
    """Sites with a callback whose request failed; and with ``""`` for any callback."""
    broken_lists: set[str] = field(default_factory=set)
    """Lists with a page that hides records, and the lists that lead to those."""
    is_cut_short: bool = False


class Survey:
    """Judges the outcomes of a run once its requests are over, and keeps them for the next run."""

    def __init__(self, state: State, pages: PageRepository) -> None:
        self._today = state.outcomes
        self._past = state.past_outcomes
        self._pages = pages

    async def of_whole_run(self) -> Coverage:
        await self._mark_leads()
        coverage = Coverage(is_cut_short=await self._today.get(CUT_SHORT) is not None)
        async for batch in self._today.batches():
            pasts = await self._past.get_many([key for key, _ in batch])
            remembered = {}
            for (key, outcome), past in zip(batch, pasts, strict=True):
                coverage.items[site_of(outcome.url)] += outcome.items
                was_read = _was_read(outcome, past or outcome)
                if not was_read:
                    await self._note_unread(outcome, past, coverage)
                if was_read or past is None or not _is_notice_for_a_list(outcome, past):
                    remembered[key] = outcome
            await self._past.put_many(remembered)
        return coverage

    async def remember_new_pages(self) -> None:
        """After a part of a run, which cannot show that a known page gives less than before."""
        await self._mark_leads()
        async for batch in self._today.batches():
            pasts = await self._past.get_many([key for key, _ in batch])
            pairs = zip(batch, pasts, strict=True)
            await self._past.put_many(dict(entry for entry, past in pairs if past is None))

    async def was_read(self, outcome: Outcome) -> bool:
        return _was_read(outcome, await self._past.get(outcome.id) or outcome)

    async def was_skipped(self, url: str) -> bool:
        page = await self._pages.find(url, rendered=False)
        return page is not None and bool(page.skipped_by)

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

    async def _note_unread(self, outcome: Outcome, past: Outcome | None, into: Coverage) -> None:
        site = site_of(outcome.url)
        if has_failed(outcome):
            into.failed |= {(site, ""), (site, outcome.callback)}
        elif not outcome.hides_records and await self._hides_records(outcome, past):
            outcome.hides_records = True  # stored, since a later worker finds another past
            await self._today.put(outcome.id, outcome)
        step, passed = outcome if outcome.hides_records else None, set()
        while step is not None and step.id not in passed:
            passed.add(step.id)
            into.broken_lists.add(list_of(step.url))
            step = await self._today.get(step.parent)

    async def _hides_records(self, outcome: Outcome, past: Outcome | None) -> bool:
        """Whether it gives fewer rows or links than before. A new page is like the one before."""
        if outcome.status in REMOVED:
            return False
        if past is None:
            past = await self._today.get(outcome.parent)
            if past is None or list_of(past.url) != list_of(outcome.url):
                return False
        return past.items > 1 or (past.leads and outcome.links < past.links)


def _was_read(outcome: Outcome, past: Outcome) -> bool:
    """Some spiders make an item of any page, so a single item counts only under the old title."""
    leads = outcome.leads and outcome.links > 0
    if is_ok(outcome) and (leads or outcome.items > 1):
        return True
    return (leads or outcome.items > 0) and _has_title_of(outcome, past)


def _is_notice_for_a_list(outcome: Outcome, past: Outcome) -> bool:
    """Such a reply must not become what the next run compares the list with."""
    was_a_list = past.leads or past.items > 1
    return was_a_list and not (is_ok(outcome) and _has_title_of(outcome, past))


def _has_title_of(outcome: Outcome, past: Outcome) -> bool:
    """Numbers are left out, as in "Page 2 of 7"."""
    return outcome.title == past.title or (
        _NUMBER.sub("", outcome.title) == _NUMBER.sub("", past.title)
    )
