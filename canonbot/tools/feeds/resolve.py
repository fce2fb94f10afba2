"""Passing the rows of a feed through the groups of an output folder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from canonbot.core.items.clocks import BEFORE_START
from canonbot.core.urls import without_anchor
from canonbot.errors import CanonbotError
from canonbot.output import last_stats
from canonbot.reports.database import temporary_database
from canonbot.tools.feeds.agreement import RowDigests
from canonbot.tools.feeds.formats import FeedRow, format_of
from canonbot.tools.feeds.index import FeedIndex, Membership

_FIELDS_SHOWN = 20
_KEPT_APART = ("records/keyed", "kept_for/", "items/other_carried_data")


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
    for other in (*sources, target):
        if format_of(source) is not format_of(other):
            raise CanonbotError(f"A feed keeps its format, so {other} must have that of {source}.")
    try:
        _check_target(target, (*sources, pages))
        feed = format_of(source)(sources, field)
        with temporary_database() as db:
            db.load(pages)
            index = FeedIndex(db)
            stats = last_stats(folder)
            period = (stats.get("started_at", 0) - BEFORE_START, stats.get("ended_at", 0))
            digests = RowDigests(stats.get("ignore_fields") or (), index.differing_fields, period)
            repeats = _Repeats(index, digests, stats)
            resolver = _Resolver(index, repeats, field, aliases_field)
            feed.save(resolver.resolve(feed.rows(), source), target, aliases_field)
    except OSError as error:
        raise CanonbotError(f"Cannot write {target} ({error.strerror}).") from None
    return resolver.counts


def _check_target(target: Path, inputs: Iterable[Path]) -> None:
    for path in inputs:
        if target.exists() and path.exists() and target.samefile(path):
            raise CanonbotError(f"{target} is an input, which is never changed. Give another -o.")


class _Repeats:
    """Finds the rows that repeat an earlier one. ``stats`` are those of the crawl."""

    def __init__(self, index: FeedIndex, digests: RowDigests, stats: Mapping[str, Any]) -> None:
        counts = stats.get("counts") or {}
        self._index = index
        self._digests = digests
        # Results before format 3 do not say which rows were kept for their key or carried data.
        is_old = "format" not in stats
        self._keeps_all = is_old and any(name.startswith(_KEPT_APART) for name in counts)
        self._was_dry_run = "items/would_drop" in counts and "items/dropped" not in counts

    def includes(self, row: FeedRow, url_field: str, member: Membership) -> bool:
        if self._keeps_all or member.page.kept or not member.aliases:
            return False
        is_repeat = self._count(row, url_field, member, masks_uuids=False)
        if self._was_dry_run and self._count(row, url_field, member, masks_uuids=True):
            return is_repeat or member.page.dropped is not None
        return is_repeat

    def _count(self, row: FeedRow, url_field: str, member: Membership, masks_uuids: bool) -> bool:
        digest = self._digests.digest(row, url_field, member, masks_uuids)
        return self._index.is_repeat(digest, member.page.url)


class _Resolver:
    def __init__(self, index: FeedIndex, repeats: _Repeats, field: str, aliases: str) -> None:
        self._index = index
        self._repeats = repeats
        self._field = field
        self._aliases = aliases
        self.counts = FeedCounts()

    def resolve(self, rows: Iterable[FeedRow], source: Path) -> Iterator[FeedRow]:
        has_field = False
        for row in rows:
            self.counts.read += 1
            if self._aliases in row:
                raise CanonbotError(
                    f"{source} already has a field {self._aliases!r}. "
                    "--aliases-field can name another for the aliases."
                )
            name = self._url_field(row)
            has_field = has_field or name in row
            if self._rewrite(row, name):
                yield row
        if self.counts.read and not has_field:
            raise CanonbotError(
                f"{source} has no field {self._field!r}. --field can name the one that holds the "
                f"page's URL: {', '.join(list(row)[:_FIELDS_SHOWN])}"
            )

    def _url_field(self, row: FeedRow) -> str:
        """The field as this row spells it, such as ``URL`` for ``url``."""
        if self._field in row:
            return self._field
        wanted = self._field.casefold()
        return next((name for name in row if name.strip().casefold() == wanted), self._field)

    def _rewrite(self, row: FeedRow, name: str) -> bool:
        """False if the row is a duplicate."""
        value = row.get(name)
        # An item loader with no output processor puts each value in a list.
        is_listed = isinstance(value, list) and len(value) == 1
        url = row[name][0] if is_listed else value
        member = self._index.find(url.strip()) if isinstance(url, str) else None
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
        row[name], row[self._aliases] = [address] if is_listed else address, [*member.aliases]
        return True
