"""The rows of ``pages.jsonl``, worked out from what a run recorded."""

from collections.abc import AsyncIterator, Iterable

from cachetools import LRUCache
from msgspec import Struct, structs

from canonbot.config import load_strategy
from canonbot.core import chains
from canonbot.core.compare.pagediff import Comparison
from canonbot.core.digests import short_digest
from canonbot.core.findings import WRONG_TARGET, Finding, findings_of
from canonbot.core.pages import FAILED, Page, Reader
from canonbot.core.strategies import STRATEGIES, Case, Match, Strategy, Verdict
from canonbot.core.urls import Ignored, site_of, url_key
from canonbot.errors import SettingError
from canonbot.matching.candidates import identity_of, scope_of
from canonbot.matching.repository import PageRepository, page_id
from canonbot.reports.checks.auditor import NOTICE, SiteAuditor
from canonbot.stores.records import Drop, Kept, Mentions
from canonbot.stores.state import State

IGNORE_SELECTOR = "CANONBOT_IGNORE_SELECTOR"
IGNORE_JSON = "CANONBOT_IGNORE_JSON"

_UNMENTIONED = Mentions()
_NO_PAGE = Page("", "")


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
    unlike: Comparison | None = None
    is_short: bool = False

    @property
    def shown(self) -> Comparison | None:
        """The one that the report lists. A page that is identical to another adds nothing."""
        comparison = self.refused or self.near or self.merged
        if comparison is None or self.identical_to:
            return None
        return comparison if comparison.differences + comparison.ignored else None

    @property
    def remediable(self) -> Comparison | None:
        """One that keeps the page apart, and whose differences a setting could hide."""
        apart = (self.changed,) if self.merged else (self.changed, self.refused, self.near)
        return next((c for c in filter(None, apart) if c.selector or c.json_paths), None)

    @property
    def remedy(self) -> str:
        """That setting, as ``NAME=VALUE``; or empty."""
        comparison = self.remediable
        if comparison is None:
            return ""
        if comparison.json_paths:
            return f"{IGNORE_JSON}={','.join(comparison.json_paths)}"
        return f"{IGNORE_SELECTOR}={comparison.selector}"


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
    def outcome(self) -> str:
        """A key of OUTCOMES in ``report.js``, whether or not the row is a duplicate."""
        if self.error == chains.BARRED:
            return "barred"
        is_server_error = (self.status or 0) >= 500 and self.fetched_by == "spider"
        if is_server_error or "page-unreadable" in self.finding_details:
            return "unread"
        return "kept" if self.strategies else self.reason


class Entry(Struct):
    """A row, and what is needed to place it in its group."""

    row: Row
    key: str
    target: str = ""
    """The key of the last URL in its chain."""
    vote: str = ""
    """The URL at which its chain ends, if that is in its own group."""
    self_declared: bool = False
    kept_on_trust: bool = False
    """The strategy ``canonical`` names its group after it."""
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
        self._auditor = SiteAuditor(state, PageRepository(state, Reader()))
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
            yield [entry async for entry in self._entries_of(dict(batch))]

    async def _entries_of(self, pages: dict[str, Page]) -> AsyncIterator[Entry]:
        """``pages`` are by ``page_id``."""
        state, ids = self._state, list(pages)
        keys = [page.key for page in pages.values()]
        identities = [self._identity(page) if page.content else "" for page in pages.values()]
        notes = zip(
            pages.values(),
            await state.matches.get_many(identities),
            await state.changed.get_many(ids),
            await state.drops.get_many(ids),
            await state.kept.get_many(ids),
            await state.addresses.get_many(ids),
            await state.mentions.get_many(keys),
            await state.notices.get_many(keys),
            strict=True,
        )
        for page, match, changed, drop, kept, address, mentions, is_notice in notes:
            if is_notice:
                entry = Entry(_row_of(page, "notice"), page.key, is_document=True)
            elif page.content is None:
                entry = await self._of_other(page)
            else:
                entry = await self._of_page(page, match, changed)
                entry.row.kept = kept
            entry.row.dropped, entry.address = drop, address or ""
            entry.row.representative = entry.row.group and page.url  # until others join it
            await self._audit(page, entry, mentions)
            yield entry

    async def _audit(self, page: Page, entry: Entry, mentions: Mentions | None) -> None:
        """In a user's own spider, the only link that is known is the one that it followed."""
        row = entry.row
        if mentions is not None:
            row.linked_from, row.links = mentions.linked_from, mentions.links
        elif page.referer:
            row.linked_from = [page.referer]
        if self._auditor.is_notice(page):
            row.findings, row.finding_details = [], {}
            row.add_findings([Finding("page-unreadable", NOTICE)])
            return
        # A page in a loop, or one that declares yet another, is no URL to link to.
        is_verified = row.chain_end == chains.RESOLVED and url_key(entry.vote) == entry.target
        canonical = entry.vote if is_verified else ""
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
            return await self._auditor.stored(key, page.rendered) or missing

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

    async def _of_page(self, page: Page, match: Match | None, changed: Comparison | None) -> Entry:
        case = await self._case(page, match)
        verdicts = {name: _judge(strategy, case) for name, strategy in self.strategies.items()}
        chosen = self._state.run.strategy
        row = _row_of(page, verdicts[chosen].reason)
        row.strategies = {name: short_digest(verdict.group) for name, verdict in verdicts.items()}
        row.group = row.strategies[chosen]
        for declaration in page.declarations:
            row.declarations.append(Declared(declaration.source, declaration.url))
            row.tags.append(declaration.tag)
        row.chain, row.chain_end = list(case.chain.urls), case.chain.end
        row.evidence = _evidence(page, case.match, changed)
        row.add_findings(await self._findings_of(case, was_compared=match is not None))

        entry = Entry(row, page.key, page.target, self_declared=page.target == page.key)
        if len(row.chain) > 1:
            entry.target = url_key(row.chain[-1])
        for step in case.chain.steps:
            if (await self.groups_of(step))[0] == row.group:
                entry.vote = step.url
        entry.kept_on_trust = verdicts["canonical"].group == self._ignored.normalise(page.key)
        entry.is_regional = entry.self_declared and bool(page.alternates)
        is_json = page.json and not page.xml
        entry.is_document = bool(page.encoding or is_json or page.limit)
        return entry

    async def _findings_of(self, case: Case, was_compared: bool) -> list[Finding]:
        if not case.chain.steps:
            return findings_of(case, target_agrees=False)
        target = case.chain.steps[0]
        if self._auditor.is_notice(target):
            unread = chains.Chain(chains.UNFETCHED, (), case.chain.urls[:2], NOTICE)
        elif not was_compared:
            unread = chains.Chain(chains.UNFETCHED)
        else:
            _, its_content = await self.groups_of(target)
            return findings_of(case, target_agrees=its_content == case.match.group)
        return findings_of(structs.replace(case, chain=unread), target_agrees=False)

    async def _of_other(self, page: Page) -> Entry:
        """A redirect, a skipped download or a failure."""
        row = _row_of(page, "redirect" if page.location else "no-page")
        row.same_as, row.error = page.location or None, page.error or None
        if page.skipped_by:
            row.reason, row.rules, row.fetched_by = "skipped", list(page.skipped_by), None
        end = page
        for _ in range(chains.MAX_REDIRECTS * 2):
            if not end.location:
                break
            end = await self._auditor.stored(url_key(end.location), page.rendered) or _NO_PAGE
        if end.content is not None:
            row.group = (await self.groups_of(end))[0]
        return Entry(row, page.key, is_document=page.error == FAILED)


def _row_of(page: Page, reason: str) -> Row:
    row = Row(url=page.url, status=page.status or None, reason=reason, title=page.title)
    row.fetched_by, row.rendered = "spider" if page.for_spider else "canonbot", page.rendered
    return row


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
    evidence = Evidence(first, match.merged, refused, match.near, changed, match.unlike, page.tiny)
    return None if evidence == Evidence() else evidence
