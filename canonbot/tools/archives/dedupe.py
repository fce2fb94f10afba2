"""Judging archives in passes: record pages and learn noise, resolve any revisits, then judge."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cachetools import LRUCache
from msgspec import structs

from canonbot.core.digests import digest_bytes
from canonbot.core.noise.evidence import ValuesSeen
from canonbot.core.pages import FAILED, INCOMPLETE, Page, Reply
from canonbot.core.urls import url_key
from canonbot.crawling.faults import Faults
from canonbot.errors import ArchiveError
from canonbot.matching.cases import CaseBuilder
from canonbot.matching.measurer import FetchOutcome, FetchSeries, NoiseMeasurer
from canonbot.matching.repository import PageRepository
from canonbot.reports.text import plural
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry
from canonbot.tools.archives.aliases import MAX_ALIASES, noise_between_aliases
from canonbot.tools.archives.captures import Capture, captures
from canonbot.tools.archives.files import records
from canonbot.tools.archives.methods import replies_to_other_methods
from canonbot.tools.archives.revisits import WaitingRevisits
from canonbot.tools.archives.stable import stable_spots

logger = logging.getLogger(__name__)

_EMPTY = digest_bytes(b"")
_WGET_LOGS = ("-meta.warc", "-meta.warc.gz")
"""With ``--warc-max-size``, wget writes its log to an archive of its own."""


@dataclass
class ArchiveRun:
    """A URL's page is its first whole capture; later ones only teach noise."""

    _state: State
    _workers: WorkerRegistry
    _pages: PageRepository
    _measurer: NoiseMeasurer
    _cases: CaseBuilder
    _faults: Faults

    def __post_init__(self) -> None:
        self._faults.raises_store_errors = True
        self._changing: LRUCache[str, tuple[Page, dict[str, ValuesSeen]]] = LRUCache(10_000)
        self._left_out = cache(replies_to_other_methods)
        self._aliases: LRUCache[str, list[Page]] = LRUCache(1_000)
        """For each site, the first pages that declare another."""
        self.has_captures = False
        """Whether there is anything to report on."""
        self.problems: dict[str, None] = {}
        """What was wrong with the archives."""

    async def run(self, paths: Sequence[Path], advance: Callable[[int], None]) -> None:
        await self._workers.join()
        with closing(WaitingRevisits()) as revisits:
            for capture in self._captures(paths, advance):
                with self._faults.guard(capture.reply.url):
                    async with self._pages.giving_up_on_error(capture.reply):
                        await self._record(capture, revisits)
            if revisits:
                await self._resolve(paths, revisits)
        for site, aliases in self._aliases.items():
            with self._faults.guard_step(site):
                noise = await self._measurer.noise_of(site)
                await self._measurer.adopt(
                    site, await noise_between_aliases(aliases, self._pages, noise), noise
                )
        for capture in self._captures(paths, advance):
            with self._faults.guard(capture.reply.url):
                async with self._pages.giving_up_on_error(capture.reply):
                    await self._judge_page(capture)
        self._faults.log_conclusion(self._workers.me.counts)
        await self._workers.leave("damaged" if self.problems else "finished", clean=True)

    def _captures(self, paths: Sequence[Path], advance: Callable[[int], None]) -> Iterator[Capture]:
        for path in paths:
            is_usable = path.name.endswith(_WGET_LOGS)
            try:
                for capture in captures(records(path, advance), self._left_out(path)):
                    is_answer = capture.is_whole or capture.other is not None
                    self.has_captures |= is_answer
                    is_usable |= is_answer or capture.is_revisit
                    yield capture
                if not is_usable:
                    raise ArchiveError(
                        f"{path} has no usable record: no whole reply to an HTTP GET"
                    )
            except ArchiveError as error:
                self.problems[str(error)] = None

    async def _known(self, url: str) -> Page:
        """A blank page if the URL has none yet."""
        return await self._pages.find(url_key(url), rendered=False) or Page("", "")

    async def _record(self, capture: Capture, revisits: WaitingRevisits) -> None:
        known = await self._known(capture.reply.url)
        if _is_whole(known):
            if capture.is_whole:
                await self._learn(known, capture.reply)
        elif capture.other is not None:
            if not known.ok:
                await self._pages.record(capture.other)
        elif capture.is_revisit:
            revisits.add(capture)
        else:
            await self._replace(known, capture.reply)

    async def _replace(self, known: Page, reply: Reply) -> None:
        if known.ok:
            await self._pages.forget(known)  # its URL may be spelled differently
        page = await self._pages.add(reply)
        if page.has_blocks and page.target not in ("", page.key):
            aliases = self._aliases.setdefault(page.site, [])
            aliases.append(page)
            del aliases[MAX_ALIASES:]

    async def _resolve(self, paths: Sequence[Path], revisits: WaitingRevisits) -> None:
        """A revisit that waits was read before any whole capture of its URL, so it replaces one."""
        for capture in self._captures(paths, lambda size: None):
            for revisit in revisits.take(capture.body_id) if capture.is_whole else ():
                with self._faults.guard(revisit.url):
                    await self._record_revisit(revisit, capture.reply)
            if not revisits:
                return
        for key in revisits.page_keys():
            if not _is_whole(await self._known(key)):
                self._workers.count("revisits/unresolved")
        if left_out := self._workers.me.counts.get("revisits/unresolved"):
            logger.warning(
                "%s left out: name the archives that hold the originals too.",
                plural(left_out, "revisit"),
            )

    async def _record_revisit(self, revisit: Reply, original: Reply) -> None:
        known = await self._known(revisit.url)
        if _is_whole(known) and known.body == digest_bytes(original.body):
            return
        reply = original
        if url_key(revisit.url) != url_key(original.url):
            # Read anew, since relative links and declarations depend on the address.
            reply = structs.replace(
                revisit, body=original.body, encoding=original.encoding, xhtml=original.xhtml
            )
        await self._replace(known, reply)

    async def _learn(self, first: Page, reply: Reply) -> None:
        last, changing = self._changing.get(first.key, (first, {}))
        block_list = await self._pages.block_list(last)
        if block_list is None:
            return
        series = FetchSeries(last, block_list, changing)
        noise = await self._measurer.noise_of(first.site)
        outcome = await self._measurer.advance(series, reply, noise, can_fetch=False)
        if outcome is FetchOutcome.UNCHANGED:
            await self._measurer.note_stable(first.site, stable_spots(series.block_list))
        if series.page is not last and series.changing:
            series.page.spooled = await self._state.store.spool(reply.body)
            self._changing[first.key] = (series.page, series.changing)

    async def _judge_page(self, capture: Capture) -> None:
        reply = capture.reply
        page = await self._known(reply.url)
        if not page.ok:
            return
        self._workers.count("pages")
        if page.error == FAILED:
            return
        is_its_body = page.has_blocks and page.body == digest_bytes(reply.body)
        if is_its_body and await self._pages.body_of(page) is None:
            await self._pages.record(page, reply.body)  # the spool has moved on since
        await self._cases.judge(page, None)


def _is_whole(page: Page) -> bool:
    return page.ok and page.limit != INCOMPLETE and page.body != _EMPTY
