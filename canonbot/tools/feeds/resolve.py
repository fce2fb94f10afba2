"""Passing the rows of a feed through the groups of an output folder."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from canonbot.core.urls import url_key, without_anchor
from canonbot.errors import CanonbotError
from canonbot.output import last_stats
from canonbot.reports.database import Database, Row, read_lines, temporary_database
from canonbot.reports.text import printable
from canonbot.tools.feeds.agreement import Membership, Repeats
from canonbot.tools.feeds.formats import FeedRow, format_of, spelling_of

_FIELDS_SHOWN = 20
_GROUPS_REMEMBERED = 32

_INDEXES = """
CREATE INDEX page_key ON pages (key, url, grp);
CREATE INDEX page_group ON pages (grp, url);
"""
# The pages that are spelled as the row's URL is, if there are any; or else all at its key.
_BEST_AT_KEY = """
SELECT min(id), url = ? AS is_exact, min(grp) = max(grp) FROM pages WHERE key = ? AND grp NOTNULL
GROUP BY is_exact ORDER BY is_exact DESC
"""
_ALIASES = "SELECT url FROM pages WHERE grp = ? AND url != ? ORDER BY url"


@dataclass
class FeedCounts:
    read: int = 0
    removed: int = 0
    readdressed: int = 0
    unknown: int = 0


def resolve_feed(
    folder: Path,
    sources: Sequence[Path],
    target: Path,
    field: str = "url",
    aliases_field: str = "aliases",
) -> FeedCounts:
    source, pages = sources[0], folder / "pages.jsonl"
    if len(set(map(format_of, (*sources, target)))) > 1:
        raise CanonbotError(f"A feed keeps its format, so each file must have that of {source}.")
    for path in (*sources, pages):
        with suppress(OSError):  # one of them does not exist
            if target.samefile(path):
                raise CanonbotError(
                    f"{target} is an input, which is never changed. Give another -o."
                )
    feed = format_of(source)(sources, field)
    with temporary_database() as db:
        resolver = _Resolver(db, folder, field, aliases_field)
        try:
            feed.save(resolver.resolve(feed.rows(), source), target, aliases_field)
        except OSError as error:
            raise CanonbotError(f"Cannot write {target} ({error.strerror}).") from None
    return resolver.counts


class _Resolver:
    def __init__(self, db: Database, folder: Path, field: str, aliases_field: str) -> None:
        differing: set[str] = set()
        for row in read_lines(folder / "pages.jsonl", Row):
            db.add_page(row, url_key(row.url))
            if row.kept:
                differing.update(row.kept.fields)
        db.executescript(_INDEXES)
        self._db = db
        self._repeats = Repeats(db, last_stats(folder), differing)
        self._aliases = lru_cache(_GROUPS_REMEMBERED)(self._read_aliases)
        self._field, self._aliases_field = field, aliases_field
        self.counts = FeedCounts()

    def resolve(self, rows: Iterable[FeedRow], source: Path) -> Iterator[FeedRow]:
        has_field = False
        for row in rows:
            self.counts.read += 1
            if self._aliases_field in row:
                raise CanonbotError(
                    f"{source} already has a field {self._aliases_field!r}. "
                    "--aliases-field can name another for the aliases."
                )
            name = spelling_of(self._field, row)
            has_field |= name in row
            if self._rewrite(row, name):
                yield row
        if self.counts.read and not has_field:
            raise CanonbotError(
                f"{source} has no field {self._field!r}. --field can name the one that holds the "
                f"page's URL: {', '.join(list(row)[:_FIELDS_SHOWN])}"
            )

    def _rewrite(self, row: FeedRow, name: str) -> bool:
        """False if the row is a duplicate."""
        value = row.get(name)
        # An item loader with no output processor puts each value in a list.
        is_listed = isinstance(value, list) and len(value) == 1
        url = row[name][0] if is_listed else value
        member = self._find(str(url).strip())
        if member is None:
            self.counts.unknown += 1
            return True
        if self._repeats.includes(row, name, member):
            self.counts.removed += 1
            return False
        address = member.representative
        if member.anchor:
            address = without_anchor(address) + member.anchor
        if address != url:
            self.counts.readdressed += 1
        row[name], row[self._aliases_field] = [address] if is_listed else address, [*member.aliases]
        return True

    def _find(self, url: str) -> Membership | None:
        """None also for a URL in two groups, as when it was fetched with and without a browser."""
        text = printable(url)  # SQLite takes no half of a surrogate pair
        found = self._db.execute(_BEST_AT_KEY, (text, url_key(text)))
        number, is_exact, is_one_group = next(found, (0, False, False))
        if not is_one_group:
            return None
        page = self._db.row(number)
        anchor = "" if is_exact else url.removeprefix(without_anchor(url))
        representative = page.representative or page.url
        return Membership(page, anchor, representative, self._aliases(page.group, representative))

    def _read_aliases(self, group: str | None, representative: str) -> dict[str, None]:
        return dict.fromkeys(self._db.column(_ALIASES, group, representative))
