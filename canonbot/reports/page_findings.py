"""One finding on one page, with all that a report shows of it."""

from collections.abc import Iterator

from msgspec import Struct

from canonbot.core.compare.pagediff import Difference
from canonbot.core.content.elements import TEXT
from canonbot.reports.fixes import replaced_lines
from canonbot.reports.rows import Row

_TARGET_MISMATCHES = {
    "og-url-wrong",
    "target-differs",
    "target-first-page",
    "target-home",
    "target-superset",
    "target-unverified",
}


class PageFinding(Struct, array_like=True):
    code: str
    url: str
    detail: str
    title: str = ""
    target: str = ""
    linked_from: list[str] = []
    difference: Difference | None = None
    links: int | None = None
    replaced: list[str] = []
    """The lines that the page has now, in place of those to paste."""
    paste: list[str] = []
    copies: list[str] = []
    """For a finding on a group, a few of its other pages."""


def findings_in(row: Row, copies: list[str]) -> Iterator[PageFinding]:
    target = row.chain[1] if len(row.chain) > 1 else ""
    for code, detail in row.finding_details.items():
        finding = PageFinding(code, row.url, detail, row.title, target, row.linked_from)
        finding.difference, finding.links = _difference(row, code), row.links
        finding.paste, finding.replaced = row.paste.get(code, []), replaced_lines(row, code)
        if code.startswith("group-"):
            finding.copies = copies
        yield finding


def _difference(row: Row, code: str) -> Difference | None:
    """The difference behind a finding that is easiest to read: visible text, and mostly words."""
    if row.evidence is None:
        return None
    if code == "near-duplicate":
        comparison = row.evidence.near
    else:
        comparison = row.evidence.refused if code in _TARGET_MISMATCHES else None
    differences = comparison.differences if comparison else ()
    return min(differences, key=_obscurity, default=None)


def _obscurity(difference: Difference) -> tuple[bool, float]:
    text = f"{difference.this} {difference.other}"
    signs = sum(not (character.isalpha() or character == " ") for character in text)
    return difference.kind != TEXT, round(signs / len(text), 1)
