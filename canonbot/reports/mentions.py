"""What a site's links and sitemaps say of its pages. Only ``canonbot crawl`` notes those."""

import json
from html import escape

from canonbot.reports.checks import ADD
from canonbot.reports.database import Database
from canonbot.stores.records import Mentions
from canonbot.stores.state import State

_MENTIONS = "CREATE TABLE mentions (page INTEGER PRIMARY KEY, sitemap, problem, left_out, links)"
_CHECK_MENTIONS = f"""
CREATE VIEW mentioned AS SELECT * FROM mentions CROSS JOIN pages ON id = page;
CREATE VIEW listed AS SELECT * FROM mentioned WHERE sitemap != '';
UPDATE pages SET is_linked = 1 WHERE id IN (SELECT page FROM mentions WHERE links);
UPDATE pages SET is_listed = 1 WHERE id IN (SELECT page FROM listed);

-- The finding on a sitemap or an alternate covers a sitemap's own failure, and a dead URL that
-- only it names.
DELETE FROM findings WHERE code IN ('page-unreadable', 'link-broken') AND page IN (
    SELECT page FROM mentions WHERE problem != '' OR left_out != ''
    UNION SELECT id FROM pages WHERE is_dead AND NOT is_redirected_to
    AND id NOT IN (SELECT page FROM mentions WHERE links));

{ADD} SELECT page, 'sitemap-unreadable', problem, '' FROM mentions WHERE problem != '';
{ADD} SELECT page, 'sitemap-left-out', left_out, '' FROM mentions WHERE left_out != '';

{ADD} SELECT page, 'page-unreadable', 'robots.txt bars it; ' || sitemap || ' lists it', ''
FROM listed WHERE outcome = 'barred';
{ADD} SELECT page, 'sitemap-lists-redirect', sitemap || '; it leads to ' || leads_to, ''
FROM listed WHERE outcome = 'redirect';
{ADD} SELECT page, 'sitemap-lists-dead', sitemap || ' (' || status || ')', ''
FROM listed WHERE is_dead;
{ADD} SELECT page, 'sitemap-lists-alias', sitemap || '; it declares ' || declared_key, ''
FROM listed WHERE is_alias;
{ADD} SELECT page, 'sitemap-lists-noindex', sitemap, '' FROM listed WHERE noindex;

{ADD} SELECT page, 'link-to-alias', canonical, '<a href="' || escaped(canonical) || '">'
FROM mentioned WHERE links AND canonical != '' AND (is_page OR status IN (301, 308));
"""


async def check_mentions(db: Database, state: State) -> None:
    db.execute(_MENTIONS)
    async for key, mentions in state.mentions.items():
        for url, numbers in mentions.links_on.items():
            db.insert("links_on", {"page": url, "numbers": json.dumps(numbers)})
        for page in db.column("SELECT id FROM pages WHERE key = ?", key):
            _add(db, page, mentions)
    db.create_function("escaped", 1, escape)
    db.executescript(_CHECK_MENTIONS)


def _add(db: Database, page: int, mentions: Mentions) -> None:
    row = db.row(page)
    row.linked_from, row.links = mentions.linked_from, mentions.links
    db.put_row(page, row)
    values = (page, mentions.sitemap, mentions.problem, mentions.left_out, mentions.links)
    db.execute("INSERT INTO mentions VALUES (?, ?, ?, ?, ?)", values)
    for language, key in mentions.alternates:
        db.insert("alternates", {"page": page, "language": language, "key": key})
