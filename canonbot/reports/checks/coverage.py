"""Whether a crawl read enough of a site for its findings to stand for the site.

A URL is *unread* if it gave an error or a notice. It is *closed* if robots.txt bars it, or if it
leads to a gate, such as a login form. A healthy site may close any number of URLs, for carts and
filters, so those count as unread only if they kept the crawl to a few pages.
"""

from collections import Counter
from typing import NamedTuple

from canonbot.core.findings import Finding
from canonbot.core.urls import split
from canonbot.reports.database import FILE_ORDER, Database

_FEW_PAGES = 10
_CLOSED_PER_PAGE = 3
_REDIRECTS_TO_A_GATE = 3

_FIRST_MISSED = f"""
SELECT id FROM pages WHERE outcome IN ('unread', 'barred', 'redirect') ORDER BY {FILE_ORDER} LIMIT 1
"""


class Coverage(NamedTuple):
    read: int
    unread: int
    barred: int
    gates: Counter[str]
    """How many URLs redirect to each."""


def coverage_of(db: Database, saw_links: bool) -> Coverage:
    read = db.count_pages("outcome = 'kept'")
    barred = db.count_pages("outcome = 'barred' AND by_spider")
    # A barred URL has a finding only if a sitemap lists it, so it is meant to be read.
    failed = db.count_pages("outcome = 'unread' OR (outcome = 'barred' AND has_findings)")
    unlisted = db.count_pages("outcome = 'barred' AND by_spider AND NOT has_findings")
    pages_at = _few_pages(db)
    if pages_at is None:
        return Coverage(read, failed, barred, Counter())
    gates = _gates(db, pages_at, saw_links)
    at_gates = sum(map(pages_at.__getitem__, gates))
    closed = unlisted + gates.total()
    if closed + at_gates > _CLOSED_PER_PAGE * (read - at_gates):
        return Coverage(read - at_gates, failed + closed, barred, gates)
    return Coverage(read, failed, barred, gates)


def _few_pages(db: Database) -> Counter[str] | None:
    """How many URLs were read at each path; None if the crawl read more than a few pages.

    /login?next=/a and /login?next=/b are one page, as they share a path and a title.
    """
    pages_at: Counter[str] = Counter()
    distinct = set()
    for row in db.rows("outcome = 'kept'"):
        pages_at[_path_of(row.url)] += 1
        distinct.add((_path_of(row.url), row.title))
        if len(distinct) >= _FEW_PAGES:
            return None
    return pages_at


def _gates(db: Database, pages_at: Counter[str], saw_links: bool) -> Counter[str]:
    """Each path to which several other URLs redirect, with their number."""
    redirects: Counter[str] = Counter()
    for row in db.rows("outcome = 'redirect'"):
        location = str(row.same_as)
        # A user's spider may start at any number of old addresses of one page.
        is_start_url = not (saw_links or row.linked_from)
        if is_start_url and pages_at[_path_of(location)] == 1:
            continue
        if split(row.url)[1] != split(location)[1]:
            redirects[_path_of(location)] += 1
    return Counter({path: n for path, n in redirects.items() if n >= _REDIRECTS_TO_A_GATE})


def note_if_unreadable(db: Database, coverage: Coverage) -> None:
    """``site-unreadable`` stands on the first URL that was missed."""
    read, unread, barred, gates = coverage
    if unread <= read:
        return
    causes = [f"robots.txt bars {barred:,}"] if barred else []
    causes += (f"{count:,} lead to {path}" for path, count in gates.most_common(1))
    detail = f"{unread:,} of {read + unread:,} URLs could not be read"
    if causes:
        detail += f" ({'; '.join(causes)})"
    page = db.value(_FIRST_MISSED)
    row = db.row(page)
    row.add_findings([Finding("site-unreadable", detail)])
    db.replace_row(page, row)
    db.execute("UPDATE pages SET has_findings = 1 WHERE id = ?", [page])


def _path_of(url: str) -> str:
    origin, path, *_ = split(url)
    return origin + path
