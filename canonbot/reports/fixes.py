"""The lines that a site's owner can paste to put a finding right. A page gets one URL in all."""

from html import escape

from canonbot.core.declarations import SOURCES, tag_of
from canonbot.core.findings import WRONG_TARGET
from canonbot.reports.rows import Row

_MENDED_BY_DECLARING = ("declaration-", "group-", "chain", "target-redirects", "target-http")
_ABOUT_DECLARATIONS = (*_MENDED_BY_DECLARING, "target-")


def add_fixes(row: Row, canonical: str) -> None:
    """``canonical`` is the best URL in the row's group."""
    if not row.findings:
        return
    url = _right_url(row, canonical)
    sources = {declaration.source for declaration in row.declarations}
    if "header" not in sources:
        sources.add("html")
    for code in row.findings:
        if _is_mended_by_declaring(code):
            lines = [tag_of(source, url) for source in SOURCES if source in sources]
            # If a chain's first step is right already, the next page is the one to mend.
            if code != "chain" or url != row.chain[1]:
                row.paste[code] = lines
        elif code in ("sitemap-lists-alias", "sitemap-lists-redirect") and row.group:
            row.paste[code] = [f"<loc>{escape(url)}</loc>"]


def replaced_lines(row: Row, code: str) -> list[str]:
    """The page's declarations as it wrote them, if the finding is about them."""
    is_about_them = code in WRONG_TARGET or code.startswith(_ABOUT_DECLARATIONS)
    return row.tags if is_about_them else []


def _is_mended_by_declaring(code: str) -> bool:
    is_about_declaring = code in WRONG_TARGET or code.startswith(_MENDED_BY_DECLARING)
    return is_about_declaring and code != "declaration-with-noindex"


def _right_url(row: Row, canonical: str) -> str:
    targets = row.chain[1:]
    if not WRONG_TARGET.isdisjoint(row.findings):
        # Another strategy than auto may have grouped the page with its wrong target.
        is_wrong = canonical in targets and WRONG_TARGET.intersection(row.findings) != {"loop"}
        return row.url if is_wrong else canonical
    url = targets[-1] if targets and canonical not in targets else canonical
    is_insecure = "target-http" in row.findings and url.startswith("http:")
    return url.replace("http", "https", 1) if is_insecure else url
