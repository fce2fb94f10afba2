"""Whether a crawl read enough of a site for its findings to stand for the site.

A URL is *unread* if it gave an error or a notice. It is *closed* if robots.txt bars it, or if it
leads to a gate, such as a login form. A healthy site may close any number of URLs, for carts and
filters, so those count as unread only if they kept the crawl to a few pages.
"""

from collections import Counter

from canonbot.core.findings import Finding
from canonbot.core.urls import split
from canonbot.matching.notices import MIN_ADDRESSES

_FEW_PAGES = 10
_CLOSED_PER_PAGE = 3

_Path = tuple[str, str]


class Coverage:
    """
    >>> coverage = Coverage()
    >>> coverage.add_page("https://a.test/", "Home")
    >>> for number in range(12):
    ...     coverage.add_redirect(f"https://a.test/{number}", "https://a.test/login")
    >>> coverage.findings()[0].detail
    '12 of 13 URLs could not be read (12 lead to https://a.test/login)'
    """

    def __init__(self) -> None:
        self.barred = 0
        self._read = 0
        self._failed = 0
        self._barred_unlisted = 0
        # These three stop growing once the crawl has more than a few pages.
        self._distinct: set[tuple[_Path, str]] = set()
        self._pages_at: Counter[_Path] = Counter()
        self._redirects_to: Counter[_Path] = Counter()

    @property
    def _has_few_pages(self) -> bool:
        """/login?next=/a and /login?next=/b are one page, as they share a path and a title."""
        return len(self._distinct) < _FEW_PAGES

    def add_page(self, url: str, title: str) -> None:
        self._read += 1
        if self._has_few_pages:
            self._distinct.add((_path_of(url), title))
            self._pages_at[_path_of(url)] += 1

    def add_redirect(self, url: str, location: str) -> None:
        if self._has_few_pages and split(url)[1] != split(location)[1]:
            self._redirects_to[_path_of(location)] += 1

    def add_failure(self) -> None:
        self._failed += 1

    def add_barred(self, is_listed: bool) -> None:
        """A URL that a sitemap lists is meant to be read."""
        self.barred += 1
        if is_listed:
            self._failed += 1
        else:
            self._barred_unlisted += 1

    def _gates(self) -> Counter[_Path]:
        """Each path to which several other URLs redirect, with their number."""
        return Counter({path: n for path, n in self._redirects_to.items() if n >= MIN_ADDRESSES})

    def totals(self) -> tuple[int, int]:
        """How many URLs were read, and how many were not."""
        gates = self._gates()
        at_gates = sum(self._pages_at[path] for path in gates)
        read = self._read - at_gates
        closed = self._barred_unlisted + gates.total()
        if self._has_few_pages and closed + at_gates > _CLOSED_PER_PAGE * read:
            return read, self._failed + closed
        return self._read, self._failed

    def findings(self) -> list[Finding]:
        read, unread = self.totals()
        if unread <= read:
            return []
        detail = f"{unread:,} of {read + unread:,} URLs could not be read"
        if causes := self._causes():
            detail += f" ({'; '.join(causes)})"
        return [Finding("site-unreadable", detail)]

    def _causes(self) -> list[str]:
        causes = [f"robots.txt bars {self.barred:,}"] if self.barred else []
        for path, count in self._gates().most_common(1):
            causes.append(f"{count:,} lead to {''.join(path)}")
        return causes


def _path_of(url: str) -> _Path:
    origin, path, *_ = split(url)
    return origin, path
