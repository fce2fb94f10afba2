"""Filling the database with a row for each URL that a run recorded, in one pass."""

from collections.abc import Iterator

from cachetools import LRUCache
from msgspec import structs

from canonbot.config import load_strategy
from canonbot.core import chains
from canonbot.core.compare.pagediff import Comparison
from canonbot.core.digests import short_digest
from canonbot.core.findings import Finding, findings_of, is_alias, is_dead
from canonbot.core.pages import FAILED, Page
from canonbot.core.reader import Reader
from canonbot.core.strategies import STRATEGIES, Case, Match, Strategy, Verdict
from canonbot.core.urls import Ignored, site_of, split, url_key
from canonbot.errors import SettingError
from canonbot.matching.candidates import identity_of, scope_of
from canonbot.matching.repository import PageRepository, page_id
from canonbot.reports.database import Database, Declared, Evidence, Row
from canonbot.stores.state import State

_NO_PAGE = Page("", "")
_MAILTO_STAND_IN = "/cdn-cgi/l/email-protection"
"""Cloudflare writes this in place of ``mailto:``, and its script turns it back in the browser."""
_BY_STRATEGY = [f"by_{name}" for name in STRATEGIES]
_ADD_LIE = """
INSERT INTO findings (page, code, detail) SELECT id, 'validator-lies', ? FROM pages WHERE key = ?
"""


class _Entry:
    """All that the database gets for one URL. sqlite3 binds an int far faster than a bool."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.row = Row(url=page.url, status=page.status or None, reason="no-page", title=page.title)
        self.row.fetched_by = "spider" if page.for_spider else "canonbot"
        self.row.rendered = page.rendered
        # A user's own spider knows only the link that it followed.
        self.row.linked_from = [page.referer] if page.referer else []
        origin, path, *_ = split(page.key)
        self.columns: dict[str, object] = {
            "origin": origin,
            "path": path,
            "rendered": int(page.rendered),
            "status": page.status,
            "by_spider": int(page.for_spider),
            "is_linked": len(self.row.linked_from),
        }
        self.findings: list[Finding] = []

    def add_to(self, db: Database) -> None:
        row = self.row
        row.representative = row.group and row.url  # until others join it
        self.columns["reason"] = row.reason
        number = db.add_page(row, self.page.key, self.columns)
        db.add_findings(number, self.findings)
        for language, key in self.page.alternates:
            db.insert("alternates", {"page": number, "language": language, "key": key})


class Rows:
    def __init__(self, state: State) -> None:
        run = state.run
        self._state = state
        self._pages = PageRepository(state, Reader())
        self._ignored = Ignored(run.ignore_params, run.ignore_trailing_slash)
        self._strategies = {name: kind() for name, kind in STRATEGIES.items()}
        try:
            self._strategies[run.strategy] = load_strategy(run.strategy)
        except ValueError as error:
            raise SettingError(f"CANONBOT_STRATEGY of the run: {error}") from None
        self._regrouped: dict[str, str] = {}
        self._notices: dict[str, bool] = {}
        # Many pages may name one target, so the last few are remembered.
        self._found: LRUCache[tuple[str, bool], Page] = LRUCache(1_000)
        self._groups: LRUCache[str, tuple[str, str]] = LRUCache(1_000)

    async def fill(self, db: Database) -> None:
        state = self._state
        self._regrouped = await state.regrouped.everything()
        self._notices = await state.notices.everything()
        async for batch in state.pages.batches():
            await self._add_batch(db, dict(batch))
        db.execute("CREATE INDEX page_key ON pages (key, rendered)")
        async for key, lie in state.lies.items():
            db.execute(_ADD_LIE, (lie, key))

    async def _add_batch(self, db: Database, pages: dict[str, Page]) -> None:
        """``pages`` are by ``page_id``."""
        state, ids = self._state, list(pages)
        notes = zip(
            pages.values(),
            await state.matches.get_many([self._identity(page) for page in pages.values()]),
            await state.changed.get_many(ids),
            await state.drops.get_many(ids),
            await state.kept.get_many(ids),
            await state.addresses.get_many(ids),
            strict=True,
        )
        for page, match, changed, drop, kept, address in notes:
            entry = _Entry(page)
            entry.row.dropped, entry.row.kept, entry.columns["address"] = drop, kept, address
            if page.key in self._notices:
                entry.row.reason = "notice"
                entry.columns |= {"is_notice": 1, "is_document": 1, "outcome": "unread"}
            elif page.content is not None:
                await self._note_content(entry, match, changed)
            elif page.location:
                await self._note_redirect(entry)
            else:
                _note_failure(entry)
            entry.add_to(db)

    async def _stored(self, key: str, rendered: bool) -> Page:
        if (key, rendered) not in self._found:
            self._found[key, rendered] = await self._pages.find(key, rendered) or _NO_PAGE
        return self._found[key, rendered]

    def _identity(self, page: Page) -> str:
        return identity_of(page, scope_of(page, self._state.run.cross_site)) if page.content else ""

    async def _case(self, page: Page, match: Match | None) -> Case:
        match = match or Match(self._identity(page), page)
        for _ in self._regrouped:
            if match.group not in self._regrouped:
                break
            match.group = self._regrouped[match.group]

        async def lookup(url: str) -> Page | str:
            key = url_key(url)
            found = await self._stored(key, page.rendered)
            if found is not _NO_PAGE:
                return found
            return chains.UNFETCHED if site_of(key) == page.site else chains.OFFSITE

        chain = await chains.walk(page, lookup, self._state.run.max_hops)
        return Case(page, chain, match, self._ignored, scope_of(page, self._state.run.cross_site))

    async def groups_of(self, page: Page) -> tuple[str, str]:
        """A page's group under the chosen strategy, and by content."""
        key = page_id(page.url, page.rendered)
        if key not in self._groups:
            case = await self._case(page, await self._state.matches.get(self._identity(page)))
            verdict = _judge(self._strategies[self._state.run.strategy], case)
            self._groups[key] = (short_digest(verdict.group), case.match.group)
        return self._groups[key]

    async def _take_content_of_original(self, page: Page, match: Match | None) -> Match | None:
        """An unread page has the very content of one that its bytes merged it with.

        That one may be such a copy too. If it was read, the two share its match.
        """
        step, seen = match, {page.url}
        while page.unread and step and step.merged and not step.merged.ignored:
            other = await self._stored(url_key(step.merged.url), page.rendered)
            if other.content is None or other.url in seen:
                break
            seen.add(other.url)
            page.content, page.unread = other.content, other.unread
            step = await self._state.matches.get(self._identity(other))
        return match if page.unread else step or match

    async def _note_content(
        self, entry: _Entry, match: Match | None, changed: Comparison | None
    ) -> None:
        page, row, columns = entry.page, entry.row, entry.columns
        if page.unread:
            match = await self._take_content_of_original(page, match)
        case = await self._case(page, match)
        verdicts = {}
        for name, strategy in self._strategies.items():
            verdicts[name] = _judge(strategy, case)
            row.strategies[name] = short_digest(verdicts[name].group)
        chosen = self._state.run.strategy
        row.group, row.reason = row.strategies[chosen], verdicts[chosen].reason
        row.chain, row.chain_end = list(case.chain.urls), case.chain.end
        columns.update(zip(_BY_STRATEGY, row.strategies.values(), strict=False))  # a user's is last
        own_group = self._ignored.normalise(page.key)
        columns["kept_on_trust"] = int(verdicts["canonical"].group == own_group)
        _note_head(entry)
        _note_evidence(entry, case.match, changed)

        target_agrees = False
        if case.chain.steps:
            target_agrees = await self._note_targets(entry, case)
            if match is None:  # it was never compared, so nothing is known of its target
                case = structs.replace(case, chain=chains.Chain(chains.UNFETCHED))
        entry.findings = findings_of(case, target_agrees)

    async def _note_targets(self, entry: _Entry, case: Case) -> bool:
        """Return whether the first has the page's content."""
        steps, columns, agrees = case.chain.steps, entry.columns, []
        for step in steps:
            group, content = await self.groups_of(step)
            agrees.append(content == case.match.group)
            if group == entry.row.group:
                columns["vote"] = step.url
        columns["reached"] = steps[0].key
        columns["is_unlike_it"] = set(case.page.headings).isdisjoint(steps[0].headings)
        if case.chain.end == chains.RESOLVED and agrees[-1]:  # a page in a loop is none to link to
            columns["canonical"] = steps[-1].url
        return agrees[0]

    async def _note_redirect(self, entry: _Entry) -> None:
        """Also for a download that was skipped, which leads to the page fetched in its place."""
        page, row, columns = entry.page, entry.row, entry.columns
        urls, end = [page.url], page
        for _ in range(2 * chains.MAX_REDIRECTS):
            if not end.location or urls.count(urls[-1]) > 1:
                break
            if not end.skipped_by:  # that step is canonbot's, and not the site's
                urls.append(end.location)
            end = await self._stored(url_key(end.location), page.rendered)
        if end.content is not None:
            row.group, _ = await self.groups_of(end)
        row.reason, row.same_as, key = "redirect", page.location, url_key(page.location)
        origin, path, *_ = split(key)
        columns |= {"leads_to": key, "to_origin": origin, "to_path": path, "ends_at": end.key}
        if page.skipped_by:
            row.reason, row.rules, row.fetched_by = "skipped", list(page.skipped_by), None
            columns |= {"by_spider": 0, "is_checked": 0}
        else:
            entry.findings += _findings_of_redirect(page, urls, end)
        columns["outcome"] = row.reason
        if end is _NO_PAGE or (end.ok and not is_alias(end)):
            columns["canonical"] = urls[-1]


def _judge(strategy: Strategy, case: Case) -> Verdict:
    """If a custom strategy fails, the page gets its own group. The crawl logged the error."""
    try:
        verdict = strategy.judge(case)
    except Exception:
        verdict = None
    return verdict if isinstance(verdict, Verdict) else Verdict(f"error {case.page.url}", "error")


def _note_head(entry: _Entry) -> None:
    """What the page says of itself."""
    page, row, columns = entry.page, entry.row, entry.columns
    assert page.content is not None
    sources = []
    for declaration in page.declarations:
        row.declarations.append(Declared(declaration.source, declaration.url))
        row.tags.append(declaration.tag)
        sources.append(declaration.source)
    columns |= {
        "is_page": 1,
        "outcome": "kept",
        "is_document": int(bool(page.limit) or (page.has_blocks and not page.xml)),
        "is_html": int(page.encoding != ""),
        "noindex": int(page.noindex),
        "language": page.language.replace("_", "-"),
        "has_unread_alternates": int(page.has_unread_alternates),
        "is_amp": int(page.is_amp),
        "amp_copy": page.amp_copy,
        "is_alias": int(is_alias(page)),
        "sources": " ".join(sources),
        "declared_url": row.target,
        "declared_key": page.target,
        "target": url_key(row.chain[-1]) if row.target else page.target,
    }
    if page.comparable and not page.unread:
        columns["digest"], columns["wording"] = page.content.digest, " ".join(page.content.keys[:2])


def _note_evidence(entry: _Entry, match: Match, changed: Comparison | None) -> None:
    page = entry.page
    first = match.page.url if match.page.url != page.url else ""
    refused = match.refused if match.page.target == page.target else None
    evidence = Evidence(first, match.merged, refused, match.near, changed, match.unlike, page.tiny)
    if evidence == Evidence():
        return
    entry.row.evidence = evidence
    entry.columns["remedy"] = evidence.remedy
    entry.columns["is_refused"] = int(evidence.remediable is refused)
    if shown := evidence.shown:
        entry.columns["relation"] = shown.relation


def _findings_of_redirect(page: Page, urls: list[str], end: Page) -> Iterator[Finding]:
    """Only the first URL of a chain gets a finding, and each URL of a circle."""
    if page.is_redirected_to and urls[-1] != page.url:
        return
    if end.location and page.for_spider:
        yield Finding("page-unreadable", f"its redirects never end: {' -> '.join(urls)}")
    elif len(urls) > 2:
        yield Finding("redirect-chain", " -> ".join(urls))


def _note_failure(entry: _Entry) -> None:
    """The URL gave an error or no answer, robots.txt bars it, or canonbot failed on it."""
    page, columns = entry.page, entry.columns
    entry.row.error = page.error or None
    columns |= {"is_dead": is_dead(page), "is_redirected_to": page.is_redirected_to}
    columns["outcome"] = "unread" if page.status >= 500 and page.for_spider else "no-page"
    if page.error == FAILED:
        columns |= {"is_checked": 0, "is_document": 1}
    elif page.error == chains.BARRED:
        columns |= {"is_checked": 0, "outcome": "barred"}
    elif not page.for_spider or page.status == 304 or columns["path"] == _MAILTO_STAND_IN:
        return
    elif page.status in chains.REMOVED:
        entry.findings.append(Finding("link-broken", f"it answers {page.status}"))
    else:
        error = page.error.removeprefix(f"{chains.UNFETCHED}: ")
        entry.findings.append(Finding("page-unreadable", error or f"it answers {page.status}"))
