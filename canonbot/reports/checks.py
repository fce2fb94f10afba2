"""The findings that take more than a page and its target: links, sitemaps and alternates.

A finding needs every page that it speaks of to have been seen, so a page that was not crawled is
never blamed. A notice is no page, so nothing is said of it or against it.
"""

from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from msgspec import json

from canonbot.core import chains
from canonbot.core.digests import short_digest
from canonbot.core.findings import WRONG_TARGET, Finding, is_alias, is_dead
from canonbot.core.pages import FAILED, Page
from canonbot.core.urls import split
from canonbot.matching.notices import MIN_ADDRESSES
from canonbot.reports.database import FILE_ORDER, Database
from canonbot.stores.records import Mentions
from canonbot.stores.state import State

LINK_CODES = ("link-broken", "link-to-alias", "page-unreadable")

_MAILTO_STAND_IN = "/cdn-cgi/l/email-protection"
"""Cloudflare writes this in place of ``mailto:``, and its script turns it back in the browser."""
_NOTICE = "it shows a notice, such as a challenge or a login form, in place of a page"
_FEW_PAGES = 10
_CLOSED_PER_PAGE = 3
_REDIRECTS_TO_A_GATE = 3


class Redirects(NamedTuple):
    page: Page
    urls: list[str]
    """The page's own, and each that its redirects lead to."""
    end: Page
    """The page at the last of them. It is blank if that was not fetched."""


def is_checked(page: Page) -> bool:
    return not page.skipped_by and page.error not in (FAILED, chains.BARRED)


def findings_of_address(
    redirects: Redirects, mentions: Mentions, canonical: str, saw_links: bool
) -> Iterator[Finding]:
    """On what a URL answers, beside where the site names it."""
    page = redirects.page
    if mentions.problem:
        yield Finding("sitemap-unreadable", mentions.problem)
    if mentions.left_out:
        yield Finding("sitemap-left-out", mentions.left_out)
    if page.error == chains.BARRED and mentions.sitemap:
        yield Finding("page-unreadable", f"robots.txt bars it; {mentions.sitemap} lists it")
    if mentions.problem or mentions.left_out or not is_checked(page):
        return
    if mentions.sitemap:
        yield from _of_listing(page, mentions.sitemap)
    if mentions.links and canonical and page.status not in (302, 303, 307):
        yield Finding("link-to-alias", canonical, f'<a href="{escape(canonical)}">')
    if page.location:
        yield from _of_redirect(redirects)
    elif page.for_spider and not page.ok:
        yield from _of_failure(page, mentions, saw_links)


def _of_listing(page: Page, sitemap: str) -> Iterator[Finding]:
    if page.location:
        yield Finding("sitemap-lists-redirect", f"{sitemap}; it leads to {page.location}")
    if is_dead(page):
        yield Finding("sitemap-lists-dead", f"{sitemap} ({page.status})")
    if is_alias(page):
        yield Finding("sitemap-lists-alias", f"{sitemap}; it declares {page.target}")
    if page.noindex:
        yield Finding("sitemap-lists-noindex", sitemap)


def _of_redirect(redirects: Redirects) -> Iterator[Finding]:
    """Only the first URL of a chain gets a finding, and each URL of a circle."""
    page, urls, end = redirects
    if page.is_redirected_to and urls[-1] != page.url:
        return
    if end.location and page.for_spider:
        yield Finding("page-unreadable", f"its redirects never end: {' -> '.join(urls)}")
    elif len(urls) > 2:
        yield Finding("redirect-chain", " -> ".join(urls))


def _of_failure(page: Page, mentions: Mentions, saw_links: bool) -> Iterator[Finding]:
    if page.status == 304 or split(page.key)[1] == _MAILTO_STAND_IN:
        return
    # The finding on a sitemap or an alternate covers a dead URL that only it names.
    if is_dead(page) and saw_links and not (mentions.links or page.is_redirected_to):
        return
    if page.status not in chains.REMOVED:
        error = page.error.removeprefix(f"{chains.UNFETCHED}: ")
        yield Finding("page-unreadable", error or f"it answers {page.status}")
    elif mentions.links or page.referer:
        yield Finding("link-broken", f"it answers {page.status}")


_ADD = "INSERT INTO findings (page, code, detail, paste)"

_FIND_NOTICES = f"""
CREATE INDEX page_key ON pages (key, rendered);

-- One content at several paths, each of which is noindex or is declared by a page unlike it.
CREATE TABLE suspects AS SELECT s.origin, s.path, s.digest, s.wording
FROM pages p CROSS JOIN pages s ON (s.key, s.rendered) = (p.suspect, p.rendered);
UPDATE pages SET is_notice = 1 WHERE digest IN (
    SELECT digest FROM suspects GROUP BY origin, 1 HAVING count(DISTINCT path) >= {MIN_ADDRESSES}
) OR wording IN (
    SELECT wording FROM suspects GROUP BY origin, 1 HAVING count(DISTINCT path) >= {MIN_ADDRESSES});

-- A challenge has no links, so a crawl may end before it has met one at several paths.
UPDATE pages SET is_notice = 1 WHERE is_html AND (
    SELECT count(*) < {MIN_ADDRESSES} AND min(noindex)
    FROM (SELECT noindex FROM pages WHERE is_page LIMIT {MIN_ADDRESSES}));

CREATE TABLE notices AS SELECT id, key, rendered FROM pages WHERE is_notice;
UPDATE pages SET is_checked = 0 WHERE id IN (SELECT id FROM notices);
DELETE FROM findings WHERE page IN (SELECT id FROM notices);
{_ADD} SELECT id, 'page-unreadable', '{_NOTICE}', '' FROM notices;

CREATE TABLE unverified AS SELECT id, url, declared_url FROM pages
WHERE (reached, rendered) IN (SELECT key, rendered FROM notices) AND is_checked;
DELETE FROM findings WHERE page IN (SELECT id FROM unverified)
AND (code GLOB 'target-*' OR code IN ('og-url-wrong', 'chain', 'chain-too-long', 'loop'))
AND code NOT IN ('target-offsite', 'target-http');
{_ADD} SELECT id, 'target-unverified', url || ' -> ' || declared_url || ' ({_NOTICE})', ''
FROM unverified;

CREATE VIEW checked AS SELECT * FROM pages WHERE is_checked;
"""

_CHECK_TRANSLATIONS = f"""
CREATE INDEX alternate_page ON alternates (page, key);

-- An alias repeats its canonical's links, so its own are not checked. x-default may send each
-- visitor to their language.
CREATE VIEW translations AS
SELECT DISTINCT a.page, a.language, a.language || ': ' || a.key AS link, o.id AS other,
    o.leads_to NOTNULL OR o.is_alias AS to_alias, o.canonical, o.is_dead, o.lists_alternates
FROM alternates a CROSS JOIN checked p ON p.id = a.page
CROSS JOIN checked o ON (o.key, o.rendered) = (a.key, p.rendered)
WHERE p.is_page AND NOT p.is_alias AND o.key != p.key
AND NOT (a.language = 'x-default' AND o.leads_to NOTNULL);

{_ADD} SELECT page, 'hreflang-to-alias', group_concat(link, ', '),
    group_concat(hreflang_tag(language, canonical), char(10))
FROM translations WHERE to_alias GROUP BY page;

{_ADD} SELECT page, 'hreflang-to-dead', group_concat(link, ', '), ''
FROM translations WHERE is_dead GROUP BY page;

{_ADD} SELECT page, 'hreflang-no-return', group_concat(link, ', '), hreflang_tag(p.language, p.url)
FROM translations t CROSS JOIN pages p ON p.id = t.page
WHERE t.lists_alternates AND NOT to_alias
AND NOT EXISTS (SELECT 1 FROM alternates back WHERE (back.page, back.key) = (other, p.key))
GROUP BY page;
"""

_CHECK_ALIASES = f"""
CREATE TABLE originals AS SELECT p.id AS page, o.id AS original
FROM checked p CROSS JOIN checked o ON (o.key, o.rendered) = (p.declared_key, p.rendered)
WHERE p.is_alias AND o.is_html;

{_ADD} SELECT page, 'target-other-language',
    p.language || ' declares ' || o.language || ': ' || o.url, ''
FROM originals CROSS JOIN pages p ON p.id = page CROSS JOIN pages o ON o.id = original
WHERE p.language != '' AND o.language != ''
AND without_region(p.language) != without_region(o.language);

-- The sitemap is right, and the page is wrong.
DELETE FROM findings WHERE code = 'sitemap-lists-alias'
AND page IN (SELECT page FROM findings WHERE code IN {tuple(WRONG_TARGET)});

-- Where each amphtml link leads, after any redirects.
CREATE TABLE amp_links (page INTEGER PRIMARY KEY ON CONFLICT IGNORE, copy);
INSERT INTO amp_links SELECT p.id, c.id
FROM checked p CROSS JOIN checked named ON (named.key, named.rendered) = (p.amp_copy, p.rendered)
CROSS JOIN checked c ON (c.key, c.rendered) = (named.ends_at, p.rendered)
WHERE p.amp_copy != '' AND NOT p.is_alias;

{_ADD} SELECT page, 'amp-unpaired', c.url || ' answers ' || c.status, ''
FROM amp_links CROSS JOIN pages c ON c.id = copy WHERE c.is_dead;

{_ADD} SELECT page, 'amp-unpaired', c.url || ' does not declare this page',
    link_tag('canonical', p.url)
FROM amp_links CROSS JOIN pages p ON p.id = page CROSS JOIN pages c ON c.id = copy
WHERE c.is_html AND p.key NOT IN (c.key, c.declared_key);

-- If the original names a URL that was not fetched, that may redirect here. A copy may add a query.
{_ADD} SELECT p.id, 'amp-unpaired', o.url || ' does not name this copy', link_tag('amphtml', p.url)
FROM originals CROSS JOIN pages p ON p.id = originals.page CROSS JOIN pages o ON o.id = original
LEFT JOIN amp_links ON amp_links.page = o.id LEFT JOIN pages c ON c.id = copy
WHERE p.is_amp AND NOT o.is_amp AND NOT o.is_alias
AND (o.amp_copy = '' OR c.key NOT IN (p.key, p.origin || p.path));
"""

_MARK_UNREAD = """
UPDATE pages SET outcome = 'unread'
WHERE id IN (SELECT page FROM findings WHERE code = 'page-unreadable') AND outcome != 'barred'
"""


def check_across_pages(db: Database) -> None:
    db.create_function("link_tag", 2, _link_tag)
    db.create_function("hreflang_tag", 2, _hreflang_tag)
    db.create_function("without_region", 1, lambda language: language.partition("-")[0])
    for script in (_FIND_NOTICES, _CHECK_TRANSLATIONS, _CHECK_ALIASES, _MARK_UNREAD):
        db.executescript(script)


def _link_tag(relation: str, url: str) -> str:
    return f'<link rel="{relation}" href="{escape(url)}">'


def _hreflang_tag(language: str, url: str) -> str | None:
    """None if either is not known."""
    tag = f'<link rel="alternate" hreflang="{escape(language)}" href="{escape(url)}">'
    return tag if language and url else None


# A barred URL has a finding only if a sitemap lists it, so it is meant to be read.
_IS_FAULTED = "id IN (SELECT page FROM findings)"
# /login?next=/a and /login?next=/b are one page, as they share a path and a title.
_DISTINCT_PAGES = """
SELECT count(*) FROM (
    SELECT DISTINCT origin, path, json_extract(CAST(line AS TEXT), '$.title')
    FROM pages CROSS JOIN lines USING (id) WHERE outcome = 'kept' LIMIT ?)
"""
# Each path to which several other URLs redirect, their number, and the pages that were read there.
# A user's spider may start at any number of old addresses of one page.
_GATES = f"""
WITH read_at AS (SELECT origin || path AS place, count(*) AS urls FROM pages
    WHERE outcome = 'kept' GROUP BY 1)
SELECT to_origin || to_path, count(*), coalesce(urls, 0)
FROM pages LEFT JOIN read_at ON place = to_origin || to_path
WHERE outcome = 'redirect' AND path != to_path AND (? OR is_linked OR urls IS NOT 1)
GROUP BY 1 HAVING count(*) >= {_REDIRECTS_TO_A_GATE} ORDER BY 2 DESC
"""
_FIRST_MISSED = f"""
SELECT id FROM pages WHERE outcome IN ('unread', 'barred', 'redirect') ORDER BY {FILE_ORDER} LIMIT 1
"""


def check_coverage(db: Database, saw_links: bool) -> dict[str, int]:
    """Add ``site-unreadable`` if most URLs were not read, and return the totals for ``stats.json``.

    A URL is *unread* if it gave an error or a notice. It is *closed* if robots.txt bars it, or if
    it leads to a gate, such as a login form. A healthy site may close any number of URLs, for carts
    and filters, so those count as unread only if they kept the crawl to a few pages.
    """
    read = db.count_pages("outcome = 'kept'")
    barred = db.count_pages("outcome = 'barred' AND by_spider")
    unread = db.count_pages(f"outcome = 'unread' OR (outcome = 'barred' AND {_IS_FAULTED})")
    causes = [f"robots.txt bars {barred:,}"] if barred else []
    if db.value(_DISTINCT_PAGES, _FEW_PAGES) < _FEW_PAGES:
        closed = db.count_pages(f"outcome = 'barred' AND by_spider AND NOT {_IS_FAULTED}")
        gate_pages, gates = 0, []
        for gate, redirects, pages in db.execute(_GATES, [saw_links]):
            closed, gate_pages = closed + redirects, gate_pages + pages
            gates.append(f"{redirects:,} lead to {gate}")
        causes += gates[:1]
        if closed + gate_pages > _CLOSED_PER_PAGE * (read - gate_pages):
            read, unread = read - gate_pages, unread + closed
    if unread > read:
        detail = f"{unread:,} of {read + unread:,} URLs could not be read"
        if causes:
            detail += f" ({'; '.join(causes)})"
        db.add_findings(db.value(_FIRST_MISSED), [Finding("site-unreadable", detail)])
    return {"unread": unread, "barred": barred}


_FIND_FAULTY_LINKS = f"""
CREATE INDEX page_redirect ON pages (leads_to) WHERE leads_to NOTNULL;

-- Each URL that should not be linked to. A link that redirects to a broken URL is broken too.
CREATE TABLE faults AS WITH RECURSIVE ways (key, code, url, link) AS (
    SELECT key, code, url, url FROM findings CROSS JOIN pages ON id = page
    WHERE code IN {LINK_CODES}
    UNION SELECT p.key, code, ways.url, p.url FROM ways JOIN pages p ON leads_to = ways.key
    WHERE code != 'link-to-alias')
SELECT number_of(key) AS number, code, url, link FROM ways;
CREATE INDEX fault_number ON faults (number);

CREATE TABLE links (code, url, page, link, PRIMARY KEY (code, url, page, link)) WITHOUT ROWID;
"""
_ADD_LINKS = """
INSERT OR IGNORE INTO links SELECT code, url, ?, link
FROM json_each(?) CROSS JOIN faults ON number = value
"""
# A user's own spider notes no links, so the one that it followed is all that is known.
_ADD_FOLLOWED = f"""
INSERT OR IGNORE INTO links SELECT code, url, value, url
FROM findings f CROSS JOIN pages ON pages.id = f.page CROSS JOIN lines ON lines.id = f.page,
    json_each(CAST(line AS TEXT), '$.linked_from')
WHERE code IN {LINK_CODES}
AND NOT EXISTS (SELECT 1 FROM links l WHERE (l.code, l.url, l.page) = (f.code, pages.url, value))
"""


async def add_links(db: Database, state: State) -> None:
    """Fill the table ``links``, whose columns are those of ``links.csv``."""
    db.create_function("number_of", 1, number_of)
    db.executescript(_FIND_FAULTY_LINKS)
    async for _, mentions in state.mentions.items():
        for page, numbers in mentions.links_on.items():
            db.execute(_ADD_LINKS, (page, json.encode(numbers).decode()))
    db.execute(_ADD_FOLLOWED)


def number_of(key: str) -> int:
    """Stands for a URL in ``Mentions.links_on``. It has 63 bits, to fit an integer of SQLite."""
    return int(short_digest(key), 16) >> 1
