"""The totals of ``stats.json`` that come from the pages."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from canonbot.core.strategies import STRATEGIES
from canonbot.reports.database import Database

_LOST_PAGES_LISTED = 1_000

# One URL for each content that is gone if a strategy keeps one page of each of its groups.
# ``is_unsure``: the content was not shown to differ from its target.
_LOST = """
WITH kept AS (
    SELECT by_auto, min((NOT kept_on_trust) || url) FROM pages WHERE is_page GROUP BY {column})
SELECT min(url) AS url,
    max(id IN (SELECT page FROM findings WHERE code = 'target-unverified')) AS is_unsure
FROM pages WHERE is_page AND by_auto NOT IN (SELECT by_auto FROM kept) GROUP BY by_auto
"""
_WASTED = "SELECT count(*) - count(DISTINCT grp) FROM pages WHERE is_page AND by_spider"


def page_figures(db: Database, chosen: str) -> dict[str, Any]:
    """``chosen`` is the run's strategy, which may be the user's own."""
    columns = {name: f"by_{name}" for name in STRATEGIES} | {chosen: "grp"}
    pages = db.count_pages("is_page")
    strategies = {name: _of_strategy(db, column, pages) for name, column in columns.items()}
    on_trust = _LOST.format(column="by_canonical")
    lost = f"SELECT url FROM ({on_trust}) WHERE NOT is_unsure ORDER BY url LIMIT ?"
    return {
        "urls": db.count_pages("1"),
        "pages": pages,
        "contents": strategies[chosen]["groups"],
        "uncompared": db.count_pages("reason = 'no-content'"),
        "downloads_wasted": db.value(_WASTED),
        "strategies": strategies,
        "lost_on_trust": {
            "count": strategies["canonical"]["would_lose"],
            "pages": list(db.column(lost, _LOST_PAGES_LISTED)),
            "unverified": db.value(f"SELECT count(*) FROM ({on_trust}) WHERE is_unsure"),
        },
        "declarations": _by_source(db.execute("SELECT sources, count(*) FROM pages GROUP BY 1")),
        "findings": db.finding_totals(),
    }


def _of_strategy(db: Database, column: str, pages: int) -> dict[str, int]:
    groups = db.value(f"SELECT count(*) FROM (SELECT 1 FROM pages WHERE is_page GROUP BY {column})")
    lost = 0
    if groups < pages:
        lost = db.value(f"SELECT count(*) FROM ({_LOST.format(column=column)}) WHERE NOT is_unsure")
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
