"""Filling the database with a row for each URL that a run recorded, in one pass."""

from typing import NamedTuple

from cachetools import LRUCache
from msgspec import structs

from canonbot.config import load_strategy
from canonbot.core import chains
from canonbot.core.compare.pagediff import Comparison
from canonbot.core.digests import short_digest
from canonbot.core.findings import Finding, findings_of, is_alias, is_dead
from canonbot.core.pages import FAILED, Page, Reader
from canonbot.core.strategies import STRATEGIES, Case, Match, Strategy, Verdict
from canonbot.core.urls import Ignored, site_of, split, url_key
from canonbot.errors import SettingError
from canonbot.matching.candidates import identity_of, scope_of
from canonbot.matching.repository import PageRepository, page_id
from canonbot.reports.checks import Redirects, findings_of_address, is_checked
from canonbot.reports.database import Database, Declared, Evidence, Row
from canonbot.stores.records import Mentions
from canonbot.stores.state import State

_NO_PAGE = Page("", "")


class _Entry(NamedTuple):
    """What a page's content or its redirects add to its row."""

    columns: dict[str, object]
    findings: list[Finding]
    canonical: str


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
        self._saw_links = False
        # Many pages may name one target, so the last few are remembered.
        self._found: LRUCache[tuple[str, bool], Page] = LRUCache(1_000)
        self._groups: LRUCache[str, tuple[str, str]] = LRUCache(1_000)

    async def fill(self, db: Database) -> None:
        self._regrouped = await self._state.regrouped.everything()
        self._saw_links = await self._state.mentions.has_entries()
        async for batch in self._state.pages.batches():
            await self._add_batch(db, dict(batch))

    async def _add_batch(self, db: Database, pages: dict[str, Page]) -> None:
        """``pages`` are by ``page_id``."""
        state, ids = self._state, list(pages)
        keys = [page.key for page in pages.values()]
        notes = zip(
            pages.values(),
            await state.matches.get_many([self._identity(page) for page in pages.values()]),
            await state.changed.get_many(ids),
            await state.drops.get_many(ids),
            await state.kept.get_many(ids),
            await state.addresses.get_many(ids),
            await state.mentions.get_many(keys),
            await state.notices.get_many(keys),
            await state.lies.get_many(keys),
            strict=True,
        )
        for page, match, changed, drop, kept, address, mentions, is_notice, lie in notes:
            row = Row(url=page.url, status=page.status or None, reason="no-page", title=page.title)
            row.fetched_by = "spider" if page.for_spider else "canonbot"
            row.rendered, row.dropped, row.kept = page.rendered, drop, kept
            if mentions is None:  # a user's own spider knows only the link that it followed
                mentions = Mentions(page.referer.split())
            else:
                row.links = mentions.links
            row.linked_from = mentions.linked_from
            page = structs.replace(page, alternates=page.alternates + mentions.alternates)

            redirects = await self._follow(page)
            if is_notice:
                row.reason, entry = "notice", _Entry({"is_document": 1}, [], "")
            elif page.content is None:
                entry = await self._of_other(row, page, redirects)
            else:
                entry = await self._of_page(row, page, match, changed)
            row.representative = row.group and page.url  # until others join it

            columns = _columns_of(page, row) | entry.columns
            columns |= {"address": address, "canonical": entry.canonical, "is_notice": is_notice}
            number = db.add_page(row, page.key, **columns)
            for language, key in page.alternates:
                db.insert("alternates", page=number, language=language, key=key)
            db.add_findings(number, entry.findings)
            if lie:
                db.add_findings(number, [Finding("validator-lies", lie)])
            db.add_findings(
                number, findings_of_address(redirects, mentions, entry.canonical, self._saw_links)
            )

    async def _stored(self, key: str, rendered: bool) -> Page:
        if (key, rendered) not in self._found:
            self._found[key, rendered] = await self._pages.find(key, rendered) or _NO_PAGE
        return self._found[key, rendered]

    async def _follow(self, page: Page) -> Redirects:
        urls, end = [page.url], page
        for _ in range(2 * chains.MAX_REDIRECTS):
            if not end.location or urls.count(urls[-1]) > 1:
                break
            if not end.skipped_by:  # that step is canonbot's, and not the site's
                urls.append(end.location)
            end = await self._stored(url_key(end.location), page.rendered)
        return Redirects(page, urls, end)

    def _identity(self, page: Page) -> str:
        return identity_of(page, scope_of(page, self._state.run.cross_site)) if page.content else ""

    async def _case(self, page: Page, match: Match | None) -> Case:
        match = match or Match(self._identity(page), page)
        for _ in self._regrouped:
            if match.group not in self._regrouped:
                break
            match.group = self._regrouped[match.group]

        async def lookup(url: str, key: str) -> Page | str:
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

    async def _of_page(
        self, row: Row, page: Page, match: Match | None, changed: Comparison | None
    ) -> _Entry:
        case = await self._case(page, match)
        verdicts = {name: _judge(strategy, case) for name, strategy in self._strategies.items()}
        chosen = self._state.run.strategy
        row.strategies = {name: short_digest(verdict.group) for name, verdict in verdicts.items()}
        row.group, row.reason = row.strategies[chosen], verdicts[chosen].reason
        for declaration in page.declarations:
            row.declarations.append(Declared(declaration.source, declaration.url))
            row.tags.append(declaration.tag)
        row.chain, row.chain_end = list(case.chain.urls), case.chain.end

        columns = _columns_of_content(page, row)
        columns["kept_on_trust"] = verdicts["canonical"].group == self._ignored.normalise(page.key)
        evidence = _evidence(page, case.match, changed)
        if evidence != Evidence():
            row.evidence = evidence
            columns |= _columns_of_evidence(evidence)
        if not case.chain.steps:
            return _Entry(columns, findings_of(case, target_agrees=False), "")
        if match is None:  # it was never compared, so nothing is known of its target
            case = structs.replace(case, chain=chains.Chain(chains.UNFETCHED))
            return _Entry(columns, findings_of(case, target_agrees=False), "")
        return await self._beside_targets(row, case, columns)

    async def _beside_targets(self, row: Row, case: Case, columns: dict[str, object]) -> _Entry:
        steps, agrees = case.chain.steps, []
        for step in steps:
            group, content = await self.groups_of(step)
            agrees.append(content == case.match.group)
            if group == row.group:
                columns["vote"] = step.url
        columns["reached"] = steps[0].key
        if set(case.page.headings).isdisjoint(steps[0].headings):
            columns["suspect"] = steps[0].key
        # A page in a loop is no URL to link to.
        is_verified = case.chain.end == chains.RESOLVED and agrees[-1]
        return _Entry(columns, findings_of(case, agrees[0]), steps[-1].url if is_verified else "")

    async def _of_other(self, row: Row, page: Page, redirects: Redirects) -> _Entry:
        """A redirect, a skipped download or a failure."""
        row.error = page.error or None
        if not page.location:
            return _Entry({"is_document": page.error == FAILED}, [], "")
        row.reason, row.same_as = "redirect", page.location
        if page.skipped_by:
            row.reason, row.rules, row.fetched_by = "skipped", list(page.skipped_by), None
        end = redirects.end
        if end.content is not None:
            row.group, _ = await self.groups_of(end)
        key = url_key(page.location)
        origin, path, *_ = split(key)
        columns: dict[str, object] = {"leads_to": key, "to_origin": origin, "to_path": path}
        columns["ends_at"] = end.key
        is_canonical = end is _NO_PAGE or (end.ok and not is_alias(end))
        return _Entry(columns, [], redirects.urls[-1] if is_canonical else "")


def _judge(strategy: Strategy, case: Case) -> Verdict:
    """If a custom strategy fails, the page gets its own group. The crawl logged the error."""
    try:
        verdict = strategy.judge(case)
    except Exception:
        verdict = None
    return verdict if isinstance(verdict, Verdict) else Verdict(f"error {case.page.url}", "error")


def _evidence(page: Page, match: Match, changed: Comparison | None) -> Evidence:
    first = match.page.url if match.page.url != page.url else ""
    refused = match.refused if match.page.target == page.target else None
    return Evidence(first, match.merged, refused, match.near, changed, match.unlike, page.tiny)


def _columns_of(page: Page, row: Row) -> dict[str, object]:
    origin, path, *_ = split(page.key)
    outcome = row.reason
    if page.error == chains.BARRED:
        outcome = "barred"
    elif page.status >= 500 and page.for_spider:
        outcome = "unread"
    return {
        "origin": origin,
        "path": path,
        "rendered": page.rendered,
        "status": page.status,
        "reason": row.reason,
        "outcome": outcome,
        "by_spider": row.fetched_by == "spider",
        "is_checked": is_checked(page),
        "is_dead": is_dead(page),
        "is_linked": bool(row.linked_from),
        "ends_at": page.key,
    }


def _columns_of_content(page: Page, row: Row) -> dict[str, object]:
    assert page.content is not None
    columns: dict[str, object] = {f"by_{name}": row.strategies[name] for name in STRATEGIES}
    is_json = page.json and not page.xml
    columns |= {
        "is_page": 1,
        "outcome": "kept",
        "is_document": bool(page.encoding or is_json or page.limit),
        "is_html": bool(page.encoding),
        "noindex": page.noindex,
        "language": _language_of(page),
        "is_amp": page.is_amp,
        "amp_copy": page.amp_copy,
        "is_alias": is_alias(page),
        "lists_alternates": bool(page.encoding or page.alternates)
        and not page.has_unread_alternates,
        "sources": " ".join([declaration.source for declaration in row.declarations]),
        "declared_url": row.target,
        "declared_key": page.target,
        "target": url_key(row.chain[-1]) if row.target else page.target,
        "is_regional": page.target == page.key and bool(page.alternates),
    }
    if page.encoding and page.comparable and not page.unread:
        columns["digest"], columns["wording"] = page.content.digest, " ".join(page.content.keys[:2])
    if page.noindex and not page.target:
        columns["suspect"] = page.key
    return columns


def _columns_of_evidence(evidence: Evidence) -> dict[str, object]:
    shown = evidence.shown
    return {
        "relation": shown.relation if shown else None,
        "remedy": evidence.remedy,
        "is_refused": evidence.remediable is evidence.refused,
    }


def _language_of(page: Page) -> str:
    """By its own ``hreflang`` link if it has one, since templates often fix ``lang``."""
    own = (name for name, key in page.alternates if key == page.key and name != "x-default")
    return next(own, page.language).replace("_", "-")
