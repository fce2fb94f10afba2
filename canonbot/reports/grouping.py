"""What can be said of a row only once its whole group is known."""

from canonbot.core.findings import findings_of_group
from canonbot.reports.database import FILE_ORDER, Database
from canonbot.reports.fixes import add_fixes
from canonbot.reports.page_findings import findings_in

_EXPLAIN_A_GROUP = {"loop", "page-unreadable"}
_COPIES_NAMED = 5

# The best URL of a group is the page at which most chains end. Its representative is that too,
# unless the user already has the group's items under another.
_BEST_FIRST = "NOT is_page, votes DESC, NOT self_declared, length(url), url, id"
_CHOOSE_REPRESENTATIVES = f"""
CREATE INDEX page_group ON pages (grp);
CREATE INDEX page_vote ON pages (vote, grp) WHERE vote != '';
CREATE INDEX page_address ON pages (address, grp) WHERE address != '';
CREATE VIEW members AS SELECT *,
    (SELECT count(*) FROM pages WHERE vote != '' AND vote = p.url AND grp = p.grp) AS votes,
    EXISTS (SELECT 1 FROM pages WHERE address != '' AND address = p.url AND grp = p.grp) AS is_held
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
# Any other row is complete as it was added.
_INCOMPLETE = f"""
SELECT id, is_duplicate, id = head AND pages > 1, pages, coalesce(best_url, url),
    (SELECT url FROM pages WHERE id = head)
FROM pages LEFT JOIN groups USING (grp) WHERE has_findings OR head IS NOT NULL
ORDER BY {FILE_ORDER}
"""
# Versions for several regions may have one text, and each is right to declare itself.
_TARGETS = """
WITH regional AS (SELECT target FROM pages WHERE grp = ?1 AND is_regional)
SELECT target FROM pages WHERE grp = ?1 AND target NOT IN regional
UNION ALL SELECT min(target) FROM regional
"""
_COPIES = "SELECT url FROM pages WHERE grp = ? AND is_page AND is_duplicate ORDER BY url LIMIT ?"


def choose_representatives(db: Database) -> None:
    db.executescript(_CHOOSE_REPRESENTATIVES)


def complete_rows(db: Database) -> None:
    """Give rows their representative, their group's findings and their lines to paste.

    This also fills the table of findings, in the order of ``pages.jsonl``.
    """
    for page, is_duplicate, heads_copies, pages, best_url, head_url in db.execute(_INCOMPLETE):
        row, copies = db.row(page), []
        row.representative, row.duplicate = head_url or row.representative, bool(is_duplicate)
        if heads_copies and _EXPLAIN_A_GROUP.isdisjoint(row.findings):
            row.add_findings(findings_of_group(pages, db.column(_TARGETS, row.group)))
            copies = list(db.column(_COPIES, row.group, _COPIES_NAMED))
        add_fixes(row, best_url)
        db.replace_row(page, row)
        db.add_findings(page, findings_in(row, copies))
