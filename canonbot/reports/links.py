"""Every page that has a link to mend, for ``links.csv`` and the report."""

from canonbot.core.digests import short_digest
from canonbot.reports.database import Database
from canonbot.stores.state import State

LINK_CODES = ("link-broken", "link-to-alias", "page-unreadable")

_SCHEMA = """
CREATE TABLE faults (number, code, url, link);
CREATE INDEX fault_number ON faults (number);
CREATE TABLE links (code, url, page, link, PRIMARY KEY (code, url, page, link)) WITHOUT ROWID;
"""
# Each URL that should not be linked to. A link that redirects to a broken URL is broken too.
_FAULTS = """
WITH RECURSIVE ways (key, code, url, link) AS (
    SELECT key, code, f.url, f.url FROM findings f JOIN pages ON pages.id = page
    WHERE code IN (?, ?, ?)
    UNION SELECT p.key, code, ways.url, p.url FROM ways JOIN pages p ON leads_to = ways.key
    WHERE leads_to != '' AND code != 'link-to-alias')
SELECT * FROM ways
"""
_ADD_LINK = "INSERT OR IGNORE INTO links SELECT code, url, ?, link FROM faults WHERE number = ?"
# A user's own spider notes no links, so the one that it followed is all that is known.
_ADD_FOLLOWED = """
INSERT INTO links SELECT ?1, ?2, ?3, ?2
WHERE NOT EXISTS (SELECT 1 FROM links WHERE (code, url, page) = (?1, ?2, ?3))
"""
_PAGES = "SELECT DISTINCT page FROM links WHERE code = ? AND url = ?"


async def add_links(db: Database, state: State) -> None:
    """Fill the table ``links``, whose columns are those of ``links.csv``."""
    db.executescript(_SCHEMA)
    faults = ((number_of(key), *fault) for key, *fault in db.execute(_FAULTS, LINK_CODES))
    db.executemany("INSERT INTO faults VALUES (?, ?, ?, ?)", faults)
    async for batch in state.mentions.batches():
        for _, mentions in batch:
            for page, numbers in mentions.links_on.items():
                db.executemany(_ADD_LINK, ((page, number) for number in numbers))
    for finding in db.findings("code IN (?, ?, ?)", *LINK_CODES):
        for page in finding.linked_from:
            db.execute(_ADD_FOLLOWED, (finding.code, finding.url, page))


def linking_pages(db: Database, code: str, url: str, most: int) -> tuple[list[str], int]:
    """The first pages that link to a URL with this finding, and how many there are."""
    first = db.column(f"{_PAGES} ORDER BY page LIMIT ?", code, url, most)
    return list(first), db.value(f"SELECT count(*) FROM ({_PAGES})", code, url)


def number_of(key: str) -> int:
    """Stands for a URL in ``Mentions.links_on``. It has 63 bits, to fit an integer of SQLite."""
    return int(short_digest(key), 16) >> 1
