"""The totals of ``stats.json`` that come from the pages."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from canonbot.core.strategies import STRATEGIES
from canonbot.reports.database import Database

_LOST_PAGES_LISTED = 1_000

# A strategy can lose a content only if one of its groups mixes contents, as auto tells them apart.
_GROUPS = """
SELECT count(*), max(is_mixed) FROM (
    SELECT min(by_auto) != max(by_auto) AS is_mixed FROM pages WHERE is_page GROUP BY {column})
"""
# One URL for each content that is gone if the strategy keeps one page of each of its groups.
# ``is_unsure``: the content was not shown to differ from its target.
_LOST_TABLE = "CREATE TABLE lost (strategy, url, is_unsure)"
_ADD_LOST = """
WITH kept AS (
    SELECT by_auto, min((NOT kept_on_trust) || url) FROM pages WHERE is_page GROUP BY {column})
INSERT INTO lost
SELECT ?, min(url), max(id IN (SELECT page FROM findings WHERE code = 'target-unverified'))
FROM pages WHERE is_page AND by_auto NOT IN (SELECT by_auto FROM kept) GROUP BY by_auto
"""
_LOST = "SELECT url FROM lost WHERE strategy = ? AND NOT is_unsure"
_UNVERIFIED = "SELECT count(*) FROM lost WHERE strategy = 'canonical' AND is_unsure"
_WASTED = "SELECT count(*) - count(DISTINCT grp) FROM pages WHERE is_page AND by_spider"


def page_figures(db: Database, chosen: str) -> dict[str, Any]:
    """``chosen`` is the run's strategy, which may be the user's own."""
    columns = {name: f"by_{name}" for name in STRATEGIES}
    columns.setdefault(chosen, "grp")
    pages = db.count_pages("is_page")
    db.execute(_LOST_TABLE)
    strategies = {name: _of_strategy(db, name, column, pages) for name, column in columns.items()}
    return {
        "urls": db.count_pages("1"),
        "pages": pages,
        "contents": strategies[chosen]["groups"],
        "uncompared": db.count_pages("reason = 'no-content'"),
        "downloads_wasted": db.value(_WASTED),
        "strategies": strategies,
        "lost_on_trust": {
            "count": strategies["canonical"]["would_lose"],
            "pages": list(
                db.column(f"{_LOST} ORDER BY url LIMIT ?", "canonical", _LOST_PAGES_LISTED)
            ),
            "unverified": db.value(_UNVERIFIED),
        },
        "declarations": _by_source(db.execute("SELECT sources, count(*) FROM pages GROUP BY 1")),
        "findings": db.finding_totals(),
    }


def _of_strategy(db: Database, name: str, column: str, pages: int) -> dict[str, int]:
    groups, mixes_contents = db.execute(_GROUPS.format(column=column)).fetchone()
    if mixes_contents:
        db.execute(_ADD_LOST.format(column=column), [name])
    lost = db.value(f"SELECT count(*) FROM ({_LOST})", name)
    return {"groups": groups, "duplicates": pages - groups, "would_lose": lost}


def _by_source(pages_by_sources: Iterable[tuple[str, int]]) -> dict[str, int]:
    """
    >>> _by_source([("og html", 2), ("html", 1), ("", 5)])
    {'html': 3, 'og': 2}
    """
    totals: Counter[str] = Counter()
    for sources, pages in pages_by_sources:
        for source in sources.split():
            totals[source] += pages
    return dict(sorted(totals.items()))
