"""What can be said of a row only once its whole group is known.

That is its representative, its group's findings, and the lines that a site's owner can paste to put
a finding right. All the lines for one page have one URL.
"""

from html import escape

from canonbot.core.declarations import SOURCES, tag_of
from canonbot.core.findings import WRONG_TARGET, findings_of_group
from canonbot.reports.database import Database, Row

MENDED_BY_DECLARING = (
    *WRONG_TARGET,
    *("declaration-", "group-", "chain", "target-redirects", "target-http"),
)
"""The codes that start with one of these."""

# The best URL of a group is the page at which most chains end. Its representative is that too,
# unless the user already has the group's items under another.
_BEST_FIRST = (
    "NOT is_page, votes DESC, declared_key IS NOT key, NOT is_listed, length(url), url, id"
)
_CHOOSE_REPRESENTATIVES = f"""
CREATE INDEX page_order ON pages (grp, is_duplicate, url);
CREATE INDEX page_vote ON pages (vote, grp) WHERE vote NOTNULL;
CREATE INDEX page_address ON pages (address, grp) WHERE address NOTNULL;
CREATE VIEW members AS SELECT *,
    (SELECT count(*) FROM pages INDEXED BY page_vote WHERE vote = p.url AND grp = p.grp) AS votes,
    EXISTS (SELECT 1 FROM pages INDEXED BY page_address WHERE address = p.url AND grp = p.grp)
        AS is_held
FROM pages p;

-- Only the groups of more than one URL. The head is the id of the representative.
CREATE TABLE groups (grp PRIMARY KEY, urls, pages, best_url, head);
INSERT INTO groups SELECT grp, count(*), sum(is_page),
    (SELECT url FROM members WHERE grp = g.grp ORDER BY {_BEST_FIRST} LIMIT 1),
    (SELECT id FROM members WHERE grp = g.grp ORDER BY NOT is_held, {_BEST_FIRST} LIMIT 1)
FROM pages g WHERE grp IS NOT NULL GROUP BY grp HAVING count(*) > 1;

UPDATE pages SET is_duplicate = 1
WHERE grp IN (SELECT grp FROM groups) AND id NOT IN (SELECT head FROM groups);
"""
# A loop or a notice explains a group, which then needs no finding of its own.
_UNEXPLAINED_GROUPS = """
SELECT head, grp, pages FROM groups WHERE pages > 1
AND head NOT IN (SELECT page FROM findings WHERE code IN ('loop', 'page-unreadable'))
"""
# Versions for several regions may have one text, and each is right to declare itself.
_TARGETS = """
WITH regional AS (SELECT target FROM pages WHERE grp = ?1 AND declared_key = key
    AND id IN (SELECT page FROM alternates))
SELECT target FROM pages WHERE grp = ?1 AND target NOT IN regional
UNION ALL SELECT min(target) FROM regional
"""
# Any other row is complete as it was added.
_INCOMPLETE = """
SELECT id, is_duplicate, coalesce(best_url, url), (SELECT url FROM pages WHERE id = head)
FROM pages LEFT JOIN groups USING (grp) WHERE head NOTNULL OR id IN (SELECT page FROM findings)
"""
_FINDINGS = "SELECT code, detail, coalesce(paste, '') FROM findings WHERE page = ? ORDER BY rowid"


def choose_representatives(db: Database) -> None:
    db.executescript(_CHOOSE_REPRESENTATIVES)
    for head, group, pages in db.execute(_UNEXPLAINED_GROUPS):
        db.add_findings(head, findings_of_group(pages, db.column(_TARGETS, group)))


def complete_rows(db: Database) -> None:
    """Give the lines of ``pages.jsonl`` their representatives, findings and lines to paste."""
    for page, is_duplicate, best_url, head_url in db.execute(_INCOMPLETE):
        row = db.row(page)
        row.representative, row.duplicate = head_url or row.representative, bool(is_duplicate)
        findings = db.execute(_FINDINGS, [page]).fetchall()
        row.finding_details = {code: detail for code, detail, _ in findings}
        row.findings = list(row.finding_details)
        for code, _, paste in findings:
            if lines := paste.splitlines() or _lines_to_paste(row, code, best_url):
                row.paste[code] = lines
        db.put_row(page, row)


def _lines_to_paste(row: Row, code: str, best_url: str) -> list[str]:
    url = _right_url(row, best_url)
    if code in ("sitemap-lists-alias", "sitemap-lists-redirect") and row.group:
        return [f"<loc>{escape(url)}</loc>"]
    if not code.startswith(MENDED_BY_DECLARING) or code == "declaration-with-noindex":
        return []
    if code == "chain" and url == row.target:  # the next page is the one to mend
        return []
    sources = {declaration.source for declaration in row.declarations}
    if "header" not in sources:
        sources.add("html")
    return [tag_of(source, url) for source in sorted(sources, key=SOURCES.index)]


def _right_url(row: Row, best_url: str) -> str:
    targets = row.chain[1:]
    if wrong := WRONG_TARGET.intersection(row.findings):
        # Another strategy than auto may have grouped the page with its wrong target.
        return row.url if best_url in targets and wrong != {"loop"} else best_url
    url = targets[-1] if targets and best_url not in targets else best_url
    return "https:" + url.partition(":")[2] if "target-http" in row.findings else url
