"""The subjects that a finished run did not see: which are gone, and which are in doubt.

One is gone if its own address says so when asked. It is also gone if nothing that was read lists it
or links to it any more, and every list was read. All else is a doubt, with its reason.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from canonbot.core.pages import Page
from canonbot.core.urls import site_of, url_key
from canonbot.ledger.book import History, Ledger
from canonbot.ledger.changes import describe
from canonbot.ledger.coverage import RUNS_TO_BE_SURE, Coverage
from canonbot.ledger.decision import GONE
from canonbot.ledger.evidence import Investigator
from canonbot.ledger.notices import NoticeWatch
from canonbot.ledger.requests import CUT_SHORT, REMOVED, has_failed, is_ok, request_id
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import page_id
from canonbot.stores.records import Doubt, Fate, Outcome, Version
from canonbot.waiting import each_of

_ASKED_AT_ONCE = 8
_MAX_TRAIL = 1_000


class Answer(NamedTuple):
    is_gone: bool
    why: str
    now_at: str = ""


@dataclass(eq=False)
class GoneFinder:
    ledger: Ledger
    coverage: Coverage
    investigator: Investigator
    notices: NoticeWatch
    fetchers: Mapping[str, Fetcher]
    """By ``Outcome.terms``. Once it is emptied, nothing more is asked."""

    async def settle(self) -> None:
        """Call this after ``Coverage.survey``."""
        state, open_ones = self.ledger.state, []
        await state.doubts.clear()
        async for batch in state.subjects.batches():
            ours = [(key, s) for key, s in batch if key.startswith(state.scope) and " " not in key]
            histories = [await self.ledger.sort(key, subject) for key, subject in ours]
            missed = [history for history in histories if _last_versions(history)]
            # A notice shows only once several addresses have answered, so ask twice.
            await each_of(self._ask_about, missed, _ASKED_AT_ONCE)
            answers = await each_of(self._ask_about, missed, _ASKED_AT_ONCE)
            for history, answer in zip(missed, answers, strict=True):
                if answer is None:
                    open_ones.append(history.id)
                else:
                    await self._note(history, answer)
        if open_ones:
            await self._settle_by_links(open_ones)

    async def _ask_about(self, history: History) -> Answer | None:
        """None if its own address, where it has one, says nothing."""
        versions = _last_versions(history)
        if not self.coverage.read[site_of(url_key(versions[0].page.url))]:
            return Answer(False, "Nothing could be read of its site.")
        if versions[-1].fate is Fate.MERGED:
            address = versions[-1].address
            if not await self.ledger.state.notices.get(url_key(address)):
                return Answer(True, "Its content now stands under another address.", address)
        answers = []
        for version in versions:
            past = await self.ledger.state.past_outcomes.get(version.request)
            if not history.subject.key or past is None or past.items <= 1:
                answers.append(await self._ask(_address_of(version), version, past))
        return None if None in answers else next(iter(answers), None)

    async def _ask(self, url: str, version: Version, past: Outcome | None) -> Answer | None:
        state, rendered = self.ledger.state, version.page.rendered
        today = await state.outcomes.get(request_id("GET", url_key(url)))
        if today is not None and has_failed(today):
            return None
        if past is not None and past.id != request_id("GET", past.url):  # a POST is not repeated
            today = await state.outcomes.get(past.id)
            is_removed = today is not None and today.status in REMOVED
            return Answer(True, "Its request answers 404 or 410.") if is_removed else None
        fetcher = self.fetchers.get(past.terms if past and past.terms else site_of(url_key(url)))
        page = await self.investigator.follow(url, rendered, fetcher)
        if page is None:
            return None
        if page.status in REMOVED and not (today and is_ok(today)):
            return Answer(True, f"Its address answers {page.status}.")
        runs = await self.notices.runs_in_place_of(url, page)
        if runs:
            why = f"A notice has stood at its address for {runs} of {RUNS_TO_BE_SURE} runs."
            return Answer(runs >= RUNS_TO_BE_SURE, why)
        reached = await state.outcomes.get(request_id("GET", page.key))
        if page.key == url_key(url) or reached is None:
            return None
        if not await self.coverage.was_read(reached):
            return None
        now_at = await state.addresses.get(page_id(page.url, rendered))
        return Answer(True, f"Its address redirects to {page.url}.", now_at or "")

    async def _settle_by_links(self, ids: list[str]) -> None:
        wanted = {past.url for past in self.coverage.unread.values()}
        for subject_id in ids:
            history = await self.ledger.load(subject_id)
            for version in _last_versions(history):
                wanted.add(url_key(_address_of(version)))
                wanted.update(step.url for step in await self._trail(version.request))
        linked = await self.coverage.still_linked(wanted)
        unread: dict[str, str] = {}
        for past in self.coverage.unread.values():
            if await self._doubt_on(past.id, linked, is_own=False):
                unread.setdefault(site_of(past.url), f"Its site's list {past.url} was not read.")
        if await self.ledger.state.outcomes.get(CUT_SHORT) is not None:
            unread[""] = "Some requests were never made: start() failed, or a limit was reached."
        for subject_id in ids:
            history = await self.ledger.load(subject_id)
            doubts = []
            for version in _last_versions(history):
                key = url_key(_address_of(version))
                doubts.append(
                    await self._doubt_on(version.request, linked, not history.subject.key)
                )
                if key in linked and not await self.ledger.state.outcomes.get(version.request):
                    doubts.append(f"{linked[key]} links to it, and the spider did not follow.")
                doubts.append(unread.get("") or unread.get(site_of(key), ""))
            why = next(filter(None, doubts), "")
            await self._note(history, Answer(not why, why or "Nothing lists it or links to it."))

    async def _trail(self, request: str) -> list[Outcome]:
        """The requests that last led to one, from itself back to one that this run made too."""
        state, trail = self.ledger.state, dict[str, Outcome]()
        while request not in trail and len(trail) < _MAX_TRAIL:
            today = await state.outcomes.get(request)
            step = today or await state.past_outcomes.get(request)
            if step is None:
                break
            trail[request] = step
            if today is None:
                request = step.parent
        return list(trail.values())

    async def _doubt_on(self, request: str, linked: Mapping[str, str], is_own: bool) -> str:
        """Empty if a page was read, was removed, or is no longer linked from one that was read.

        ``is_own``: the page is the subject itself, so reading it does not show that it is gone.
        """
        trail = await self._trail(request)
        today = await self.ledger.state.outcomes.get(trail[-1].id) if trail else None
        for step in trail[:-1] if today else trail:
            if step.url in linked:
                return f"{linked[step.url]} links to {step.url}, and the spider did not follow."
        if today is None:
            return "The spider no longer starts where it was found."
        if today.status in REMOVED or await self._is_a_lasting_notice(today):
            return ""
        if not await self.coverage.was_read(today):
            return f"{today.url} {_failure_of(today)}."
        return "Its page gave no item that was delivered." if is_own and len(trail) == 1 else ""

    async def _is_a_lasting_notice(self, outcome: Outcome) -> bool:
        page = await self.investigator.follow(outcome.url, False, None)
        runs = await self.notices.runs_in_place_of(outcome.url, page) if page else 0
        return runs >= RUNS_TO_BE_SURE

    async def _note(self, history: History, answer: Answer) -> None:
        ledger, last = self.ledger, _last_versions(history)[-1]
        url, key = _address_of(last), history.subject.key
        if not answer.is_gone:
            await ledger.state.doubts.put(history.id, Doubt(key, url, answer.why))
            return
        old = next((v.values for v in (*history.before, *history.unsure) if v.values), "")
        change = describe(ledger.state.run, GONE, key, url, (old, ""), None)
        change.why, change.now_at = answer.why, answer.now_at
        worker = ledger.workers.me.id
        gone = Version(Fate.GONE, ledger.state.id, worker, "", Page(last.page.url, ""), url)
        gone.request = last.request
        history.now = []
        await ledger.add(history, gone)
        await ledger.note_change(history.id, change)


def _last_versions(history: History) -> list[Version]:
    """Those that the user may have, if this run has neither seen the subject nor settled it."""
    if any(version.fate is not Fate.MERGED for version in history.now):
        return []
    if any(version.run == history.run for version in history.unsure):
        return []
    before = [] if history.is_gone else history.before
    versions = history.now or [*before, *history.unsure]
    return [version for version in versions if version.request]


def _address_of(version: Version) -> str:
    return version.page.url if version.fate is Fate.MERGED else version.address


def _failure_of(outcome: Outcome) -> str:
    if outcome.is_notice:
        return "showed a notice"
    if outcome.status >= 400:
        return f"answered {outcome.status}"
    return "gave nothing" if outcome.status >= 200 else "failed, redirected or was barred"
