"""The findings that take several pages, as queries: notices, alternates, and how much was read.

A finding needs every page that it speaks of to have been seen, so a page that was not crawled is
never blamed. A notice is no page, so nothing is said of it or against it.
"""

from html import escape

from canonbot.core.digests import short_digest
from canonbot.core.findings import WRONG_TARGET, Finding
from canonbot.core.pages import MIN_ADDRESSES
from canonbot.reports.database import FILE_ORDER, Database

ADD = "INSERT INTO findings (page, code, detail, paste)"
LINK_CODES = ("link-broken", "link-to-alias", "page-unreadable")

_NOTICE = "it shows a notice, such as a challenge or a login form, in place of a page"
_FEW_PAGES = 10
_CLOSED_PER_PAGE = 3
_REDIRECTS_TO_A_GATE = 3

_FIND_NOTICES = f"""
-- One content at several paths, each of which is noindex or is declared by a page unlike it.
CREATE TABLE suspects AS SELECT origin, path, digest, wording FROM pages
WHERE is_html AND (noindex AND declared_key = ''
    OR (key, rendered) IN (SELECT reached, rendered FROM pages WHERE is_unlike_it));
UPDATE pages SET is_notice = 1 WHERE digest IN (
    SELECT digest FROM suspects GROUP BY origin, 1 HAVING count(DISTINCT path) >= {MIN_ADDRESSES}
) OR wording IN (
    SELECT wording FROM suspects GROUP BY origin, 1 HAVING count(DISTINCT path) >= {MIN_ADDRESSES});

-- A challenge has no links, so a crawl may end before it has met one at several paths.
UPDATE pages SET is_notice = 1 WHERE is_html AND (
    SELECT count(*) < {MIN_ADDRESSES} AND min(noindex IS 1)
    FROM (SELECT noindex FROM pages WHERE status BETWEEN 200 AND 299 LIMIT {MIN_ADDRESSES}));

CREATE TABLE notices AS SELECT id, key, rendered FROM pages WHERE is_notice;
UPDATE pages SET is_checked = 0 WHERE id IN (SELECT id FROM notices);
DELETE FROM findings WHERE page IN (SELECT id FROM notices);
{ADD} SELECT id, 'page-unreadable', '{_NOTICE}', '' FROM notices;

CREATE TABLE unverified AS SELECT id, url, declared_url FROM pages
WHERE (reached, rendered) IN (SELECT key, rendered FROM notices) AND is_checked;
DELETE FROM findings WHERE page IN (SELECT id FROM unverified)
AND (code GLOB 'target-*' OR code IN ('og-url-wrong', 'chain', 'chain-too-long', 'loop'))
AND code NOT IN ('target-offsite', 'target-http');
{ADD} SELECT id, 'target-unverified', url || ' -> ' || declared_url || ' ({_NOTICE})', ''
FROM unverified;

CREATE VIEW checked AS SELECT * FROM pages WHERE is_checked;
"""

_CHECK_TRANSLATIONS = f"""
CREATE INDEX alternate_page ON alternates (page, key);

-- A page's own hreflang link gives its language, since templates often fix lang.
UPDATE pages SET language = coalesce(
    (SELECT replace(a.language, '_', '-') FROM alternates a
        WHERE (a.page, a.key) = (id, pages.key) AND a.language != 'x-default'),
    language)
WHERE id IN (SELECT page FROM alternates);

-- An alias repeats its canonical's links, so its own are not checked. x-default may send each
-- visitor to their language.
CREATE VIEW translations AS
SELECT DISTINCT a.page, a.language, a.language || ': ' || a.key AS link, o.id AS other,
    o.leads_to NOTNULL OR o.is_alias AS to_alias, o.canonical, o.is_dead,
    (o.is_html OR o.id IN (SELECT page FROM alternates)) AND NOT o.has_unread_alternates AS is_read
FROM alternates a CROSS JOIN checked p ON p.id = a.page
CROSS JOIN checked o ON (o.key, o.rendered) = (a.key, p.rendered)
WHERE p.is_page AND NOT p.is_alias AND o.key != p.key
AND NOT (a.language = 'x-default' AND o.leads_to NOTNULL);

{ADD} SELECT page, 'hreflang-to-alias', group_concat(link, ', '),
    group_concat(hreflang_tag(language, canonical), char(10))
FROM translations WHERE to_alias GROUP BY page;

{ADD} SELECT page, 'hreflang-to-dead', group_concat(link, ', '), ''
FROM translations WHERE is_dead GROUP BY page;

{ADD} SELECT page, 'hreflang-no-return', group_concat(link, ', '), hreflang_tag(p.language, p.url)
FROM translations t CROSS JOIN pages p ON p.id = t.page
WHERE is_read AND NOT to_alias
AND NOT EXISTS (SELECT 1 FROM alternates back WHERE (back.page, back.key) = (other, p.key))
GROUP BY page;
"""

_CHECK_ALIASES = f"""
CREATE TABLE originals AS SELECT p.id AS page, o.id AS original
FROM checked p CROSS JOIN checked o ON (o.key, o.rendered) = (p.declared_key, p.rendered)
WHERE p.is_alias AND o.is_html;

{ADD} SELECT page, 'target-other-language',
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
CROSS JOIN checked c ON (c.key, c.rendered) = (coalesce(named.ends_at, named.key), p.rendered)
WHERE p.amp_copy != '' AND NOT p.is_alias;

{ADD} SELECT page, 'amp-unpaired', c.url || ' answers ' || c.status, ''
FROM amp_links CROSS JOIN pages c ON c.id = copy WHERE c.is_dead;

{ADD} SELECT page, 'amp-unpaired', c.url || ' does not declare this page',
    link_tag('canonical', p.url)
FROM amp_links CROSS JOIN pages p ON p.id = page CROSS JOIN pages c ON c.id = copy
WHERE c.is_html AND p.key NOT IN (c.key, c.declared_key);

-- If the original names a URL that was not fetched, that may redirect here. A copy may add a query.
{ADD} SELECT p.id, 'amp-unpaired', o.url || ' does not name this copy', link_tag('amphtml', p.url)
FROM originals CROSS JOIN pages p ON p.id = originals.page CROSS JOIN pages o ON o.id = original
LEFT JOIN amp_links ON amp_links.page = o.id LEFT JOIN pages c ON c.id = copy
WHERE p.is_amp AND NOT o.is_amp AND NOT o.is_alias
AND (o.amp_copy = '' OR c.key NOT IN (p.key, p.origin || p.path));
"""

_CONCLUDE = """
DELETE FROM findings WHERE code = 'link-broken'
AND NOT (SELECT is_linked FROM pages WHERE id = page);

UPDATE pages SET outcome = 'unread'
WHERE id IN (SELECT page FROM findings WHERE code = 'page-unreadable') AND outcome != 'barred'
"""


def check_across_pages(db: Database) -> None:
    db.create_function("link_tag", 2, _link_tag)
    db.create_function("hreflang_tag", 2, _hreflang_tag)
    db.create_function("without_region", 1, lambda language: language.partition("-")[0])
    for script in (_FIND_NOTICES, _CHECK_TRANSLATIONS, _CHECK_ALIASES, _CONCLUDE):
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


_FIND_LINKS = f"""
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
INSERT OR IGNORE INTO links SELECT code, url, page, link
FROM links_on CROSS JOIN json_each(numbers) CROSS JOIN faults ON number = value;

-- A user's own spider notes no links, so the one that it followed is all that is known.
INSERT OR IGNORE INTO links SELECT code, url, value, url
FROM findings f CROSS JOIN pages ON pages.id = f.page CROSS JOIN lines ON lines.id = f.page,
    json_each(CAST(line AS TEXT), '$.linked_from')
WHERE code IN {LINK_CODES}
AND NOT EXISTS (SELECT 1 FROM links l WHERE (l.code, l.url, l.page) = (f.code, pages.url, value));
"""


def add_links(db: Database) -> None:
    """Fill the table ``links``, whose columns are those of ``links.csv``."""
    db.create_function("number_of", 1, number_of)
    db.executescript(_FIND_LINKS)


def number_of(key: str) -> int:
    """Stands for a URL in ``Mentions.links_on``. It has 63 bits, to fit an integer of SQLite."""
    return int(short_digest(key), 16) >> 1
