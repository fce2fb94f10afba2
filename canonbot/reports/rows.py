"""The rows of ``pages.jsonl``, worked out from what a run recorded, and read back."""

from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from cachetools import LRUCache
from msgspec import DecodeError, Struct, json, structs

from canonbot.config import load_strategy
from canonbot.core import chains
from canonbot.core.compare.pagediff import Comparison
from canonbot.core.digests import short_digest
from canonbot.core.findings import WRONG_TARGET, Finding, findings_of
from canonbot.core.pages import FAILED, Page, Reader
from canonbot.core.strategies import STRATEGIES, Case, Match, Strategy, Verdict
from canonbot.core.urls import Ignored, site_of, url_key
from canonbot.errors import CanonbotError, SettingError
from canonbot.matching.candidates import identity_of, scope_of
from canonbot.matching.repository import PageRepository, page_id
from canonbot.reports.checks.auditor import NOTICE, SiteAuditor
from canonbot.stores.records import Drop, Kept, Mentions
from canonbot.stores.state import State

T = TypeVar("T")
_UNMENTIONED = Mentions()


class Declared(Struct):
    source: str
    url: str


class Evidence(Struct, omit_defaults=True):
    identical_to: str = ""
    merged: Comparison | None = None
    refused: Comparison | None = None
    near: Comparison | None = None
    changed: Comparison | None = None
    """With the version of this URL that an earlier run delivered."""


class Row(Struct, kw_only=True):
    url: str
    status: int | None
    group: str | None = None
    representative: str | None = None
    duplicate: bool = False
    reason: str
    declarations: list[Declared] = []
    tags: list[str] = []
    """Each declaration as the page wrote it."""
    chain: list[str] = []
    chain_end: str | None = None
    findings: list[str] = []
    finding_details: dict[str, str] = {}
    title: str = ""
    linked_from: list[str] = []
    links: int | None = None
    """How many pages link to it, if the spider noted links."""
    paste: dict[str, list[str]] = {}
    """For some of its findings, the lines that put them right."""
    fetched_by: str | None = None
    rendered: bool = False
    same_as: str | None = None
    """Where it redirects; or, if it was skipped, the page that was fetched in its place."""
    rules: list[str] = []
    error: str | None = None
    dropped: Drop | None = None
    kept: Kept | None = None
    evidence: Evidence | None = None
    strategies: dict[str, str] = {}

    def add_findings(self, findings: Iterable[Finding]) -> None:
        for code, detail, paste in findings:
            self.findings.append(code)
            self.finding_details[code] = detail
            if paste:
                self.paste[code] = list(paste)

    @property
    def is_unread(self) -> bool:
        is_server_error = (self.status or 0) >= 500 and self.fetched_by == "spider"
        return is_server_error or "page-unreadable" in self.findings


class PageHead(Struct):
    """The fields of a row that place it in its group."""

    url: str
    group: str | None
    representative: str | None = None
    reason: str = ""
    kept: Kept | None = None


def read_rows(path: Path, kind: type[T]) -> Iterator[tuple[T, bytes]]:
    """Each row of a JSON Lines result file, and the line that holds it."""
    decode = json.Decoder(kind).decode
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                line = line.removeprefix(b"\xef\xbb\xbf").strip()
                if line:
                    try:
                        yield decode(line), line
                    except (DecodeError, UnicodeError) as error:
                        raise CanonbotError(f"{path}, line {number}, is damaged: {error}") from None
    except OSError as error:
        raise CanonbotError(
            f"Cannot read {path} ({error.strerror}). Give the output folder of a crawl."
        ) from None


class Entry(NamedTuple):
    """A row, and what is needed to place it in its group."""

    row: Row
    target: str = ""
    vote: str = ""
    """The URL at which its chain ends, if that is in its own group."""
    self_declared: bool = False
    kept_on_trust: bool = False
    is_regional: bool = False
    """It declares itself, and is one of a set of hreflang alternates."""
    is_document: bool = False
    """It is an HTML page or a JSON reply."""
    address: str = ""
    """The URL under which the user has its items, if the state is kept."""


class Rows:
    def __init__(self, state: State) -> None:
        run = state.run
        self._state = state
        self._pages = PageRepository(state, Reader())
        self._auditor = SiteAuditor(state, self._pages)
        self._ignored = Ignored(run.ignore_params, run.ignore_trailing_slash)
        self.strategies = {name: kind() for name, kind in STRATEGIES.items()}
        try:
            self.strategies[run.strategy] = load_strategy(run.strategy)
        except ValueError as error:
            raise SettingError(f"CANONBOT_STRATEGY of the run: {error}") from None
        self._chosen = self.strategies[run.strategy]
        self._regrouped: dict[str, str] = {}
        self._groups: LRUCache[str, tuple[str, str]] = LRUCache(1_000)

    async def entries(self) -> AsyncIterator[list[Entry]]:
        state = self._state
        self._regrouped = await state.regrouped.everything()
        await self._auditor.prepare()
        async for batch in state.pages.batches():
            read = {key: page for key, page in batch if page.content is not None}
            found = await state.matches.get_many([self._identity(page) for page in read.values()])
            matches = dict(zip(read, found, strict=True))
            keys = [key for key, _ in batch]
            notes = [
                await table.get_many(keys) for table in (state.drops, state.kept, state.changed)
            ]
            entries = [
                await self._of_page(page, matches[key], *its_notes)
                if key in read
                else await self._of_other(page)
                for (key, page), *its_notes in zip(batch, *notes, strict=True)
            ]
            mentions = await state.mentions.get_many([page.key for _, page in batch])
            notices = await state.notices.get_many([page.key for _, page in batch])
            addresses = await state.addresses.get_many(keys)
            for index, (_, page) in enumerate(batch):
                entry = entries[index]
                if notices[index]:
                    row = Row(url=page.url, status=page.status, reason="notice", title=page.title)
                    row.fetched_by, row.dropped = entry.row.fetched_by, entry.row.dropped
                    entries[index] = Entry(row, is_document=True)
                else:
                    entries[index] = entry._replace(address=addresses[index] or "")
                await self._audit(page, entries[index], mentions[index])
            yield entries

    async def _audit(self, page: Page, entry: Entry, mentions: Mentions | None) -> None:
        """In a user's own spider, the only link that is known is the one that it followed."""
        row = entry.row
        followed = [page.referer] if page.referer else []
        row.linked_from = mentions.linked_from if mentions else followed
        row.links = mentions.links if mentions else None
        if self._auditor.is_notice(page):
            row.findings, row.finding_details = [], {}
            row.add_findings([Finding("page-unreadable", NOTICE)])
            return
        # A page in a loop, or one that declares yet another, is no URL to link to.
        is_end = bool(entry.vote) and url_key(entry.vote) == entry.target
        canonical = entry.vote if is_end and row.chain_end == chains.RESOLVED else ""
        findings = await self._auditor.findings_of(page, mentions or _UNMENTIONED, canonical)
        if not WRONG_TARGET.isdisjoint(row.findings):  # the sitemap is right, and the page wrong
            findings = [finding for finding in findings if finding.code != "sitemap-lists-alias"]
        row.add_findings(findings)

    def _identity(self, page: Page) -> str:
        return identity_of(page, scope_of(page, self._state.run.cross_site))

    async def _case(self, page: Page, match: Match | None) -> Case:
        match = match or Match(self._identity(page), page)
        for _ in self._regrouped:
            if match.group not in self._regrouped:
                break
            match.group = self._regrouped[match.group]

        async def lookup(url: str, key: str) -> Page | str:
            missing = chains.UNFETCHED if site_of(key) == page.site else chains.OFFSITE
            return await self._pages.find(key, page.rendered) or missing

        chain = await chains.walk(page, lookup, self._state.run.max_hops)
        return Case(page, chain, match, self._ignored, scope_of(page, self._state.run.cross_site))

    async def groups_of(self, page: Page) -> tuple[str, str]:
        """A page's group under the chosen strategy, and by content."""
        key = page_id(page.url, page.rendered)
        if key not in self._groups:
            case = await self._case(page, await self._state.matches.get(self._identity(page)))
            self._groups[key] = (self._group(self._chosen, case), case.match.group)
        return self._groups[key]

    @staticmethod
    def _group(strategy: Strategy, case: Case) -> str:
        return short_digest(_judge(strategy, case).group)

    async def _of_page(
        self,
        page: Page,
        match: Match | None,
        drop: Drop | None,
        kept: Kept | None,
        changed: Comparison | None,
    ) -> Entry:
        case = await self._case(page, match)
        verdicts = {name: _judge(strategy, case) for name, strategy in self.strategies.items()}
        groups = {name: short_digest(verdict.group) for name, verdict in verdicts.items()}
        chosen = self._state.run.strategy
        steps = [(step, *await self.groups_of(step)) for step in case.chain.steps]
        row = Row(
            url=page.url,
            status=page.status,
            group=groups[chosen],
            reason=verdicts[chosen].reason,
            declarations=[Declared(d.source, d.url) for d in page.declarations],
            tags=[d.tag for d in page.declarations],
            chain=list(case.chain.urls),
            chain_end=case.chain.end,
            title=page.title,
            fetched_by="spider" if page.for_spider else "canonbot",
            rendered=page.rendered,
            dropped=drop,
            kept=kept,
            evidence=_evidence(page, case.match, changed),
            strategies=groups,
        )
        if steps and self._auditor.is_notice(steps[0][0]):
            unread = chains.Chain(chains.UNFETCHED, (), case.chain.urls[:2], NOTICE)
            row.add_findings(findings_of(structs.replace(case, chain=unread), False))
        elif steps and match is None:  # it was never compared with its target
            uncompared = chains.Chain(chains.UNFETCHED)
            row.add_findings(findings_of(structs.replace(case, chain=uncompared), False))
        else:
            row.add_findings(findings_of(case, bool(steps) and steps[0][2] == case.match.group))
        vote = next((step.url for step, group, _ in steps[::-1] if group == row.group), "")
        trusted = verdicts["canonical"].group == self._ignored.normalise(page.key)
        end = url_key(case.chain.urls[-1]) if len(case.chain.urls) > 1 else page.target
        self_declared = page.target == page.key
        is_regional = self_declared and bool(page.alternates)
        is_document = bool(page.encoding or (page.json and not page.xml) or page.limit)
        return Entry(row, end, vote, self_declared, trusted, is_regional, is_document)

    async def _of_other(self, page: Page) -> Entry:
        """A redirect, a skipped download or a failure."""
        reason = "skipped" if page.skipped_by else "redirect" if page.location else "no-page"
        row = Row(url=page.url, status=page.status or None, reason=reason, rendered=page.rendered)
        row.same_as, row.error = page.location or None, page.error or None
        row.rules = list(page.skipped_by)
        if not page.skipped_by:
            row.fetched_by = "spider" if page.for_spider else "canonbot"
        end: Page | None = page
        for _ in range(chains.MAX_REDIRECTS * 2):
            if end is None or not end.location:
                break
            end = await self._pages.find(url_key(end.location), page.rendered)
        if end is not None and end.content is not None:
            row.group = (await self.groups_of(end))[0]
        return Entry(row, is_document=page.error == FAILED)


def _judge(strategy: Strategy, case: Case) -> Verdict:
    """If a custom strategy fails, the page gets its own group. The crawl logged the error."""
    try:
        verdict = strategy.judge(case)
    except Exception:
        verdict = None
    return verdict if isinstance(verdict, Verdict) else Verdict(f"error {case.page.url}", "error")


def _evidence(page: Page, match: Match, changed: Comparison | None) -> Evidence | None:
    first = match.page.url if match.page.url != page.url else ""
    refused = match.refused if match.page.target == page.target else None
    if not (first or match.merged or refused or match.near or changed):
        return None
    return Evidence(first, match.merged, refused, match.near, changed)
