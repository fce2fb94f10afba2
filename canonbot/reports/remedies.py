"""The values of a setting that would hide all that keeps many pages apart."""

from collections.abc import Iterator
from typing import NamedTuple

from canonbot.core.compare.pagediff import Comparison
from canonbot.reports.database import Database

MIN_FOR_SUGGESTION = 3

_MAX_REMEDIES = 4
_MAX_PAIRS = 50

# The copies in a group have merged already, so only its first page with a remedy counts.
_CALLING = """
SELECT id, grp, remedy, is_refused, min(is_duplicate || url) FROM pages WHERE remedy != ''
GROUP BY grp
"""
_COMMONEST = f"""
SELECT remedy, count(*) FROM ({_CALLING}) WHERE remedy GLOB ? GROUP BY remedy HAVING count(*) >= ?
ORDER BY sum(is_refused) DESC, count(*) DESC, min(grp) LIMIT ?
"""
_HAS_REMEDY = f"id IN (SELECT id FROM ({_CALLING}) WHERE remedy = ?)"


class Remedy(NamedTuple):
    setting: str
    value: str
    url: str
    sample: Comparison
    """How the page at ``url`` differs from another, or from its last delivery."""
    pages: int
    pairs: list[tuple[str, str]]
    """The URLs of the first few of those pages, each with that of the page it differs from."""


def remedies(db: Database, setting: str) -> Iterator[Remedy]:
    """The best few. Those that would merge pages with their own targets come first."""
    commonest = db.execute(_COMMONEST, (f"{setting}=*", MIN_FOR_SUGGESTION, _MAX_REMEDIES))
    for remedy, pages in commonest:
        samples = []
        for row in db.rows(_HAS_REMEDY, remedy, most=_MAX_PAIRS):
            assert row.evidence is not None
            comparison = row.evidence.remediable
            assert comparison is not None
            samples.append((row.url, comparison))
        pairs = [(url, comparison.url) for url, comparison in samples]
        yield Remedy(setting, remedy.removeprefix(f"{setting}="), *samples[0], pages, pairs)
