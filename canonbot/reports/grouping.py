"""Sorting rows into groups on disk, so that memory does not grow with the crawl."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from msgspec import msgpack

from canonbot.core.findings import findings_of_group
from canonbot.reports.fixes import add_fixes
from canonbot.reports.rows import Entry, Row

_EXPLAIN_A_GROUP = {"loop", "page-unreadable"}
_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Row).decode


class _Member(NamedTuple):
    group: str | None
    url: str
    is_page: bool
    target: str
    vote: str
    self_declared: bool
    is_regional: bool
    address: str
    row: bytes


class Group:
    def __init__(self, members: list[_Member]) -> None:
        self.id = members[0].group
        self._members = members
        self.pages = sum(member.is_page for member in members)
        self.representative = self._canonical = members[0].url
        if len(members) > 1:
            self.representative = self._best({member.address for member in members})
            self._canonical = self._best(set())
        members.sort(key=lambda member: (member.url != self.representative, member.url))
        self.urls = [member.url for member in members]

    def page_urls(self) -> list[str]:
        return [member.url for member in self._members if member.is_page]

    def _best(self, held: set[str]) -> str:
        """An address that the user has it under; else the page where most chains end."""
        votes = Counter(member.vote for member in self._members)

        def rank(m: _Member) -> tuple[object, ...]:
            return m.url not in held, not m.is_page, -votes[m.url], not m.self_declared, len(m.url)

        return min(self._members, key=lambda member: (rank(member), member.url)).url

    def _targets(self) -> list[str]:
        """Versions for several regions may have one text, and each is right to declare itself."""
        regional = [member.target for member in self._members if member.is_regional]
        same = dict.fromkeys(regional, min(regional, default=""))
        return [same.get(member.target, member.target) for member in self._members]

    def rows(self) -> Iterator[Row]:
        """The representative's row comes first, and carries the findings on the group."""
        for index, member in enumerate(self._members):
            row = _decode(member.row)
            if self.id is not None:
                row.representative, row.duplicate = self.representative, index > 0
            if index == 0 and self.pages > 1 and _EXPLAIN_A_GROUP.isdisjoint(row.findings):
                row.add_findings(findings_of_group(self.pages, self._targets()))
            if row.findings:
                add_fixes(row, self._canonical)
            yield row


class Grouping:
    def __init__(self, strategies: Sequence[str]) -> None:
        self._columns = {name: f"by_{index}" for index, name in enumerate(strategies)}
        self._db = sqlite3.connect("")  # a temporary file, deleted on close
        self._db.execute("PRAGMA journal_mode = OFF")
        self._db.execute("PRAGMA cache_size = -8000")
        self._db.execute(
            "CREATE TABLE members (grp, url, is_page, target, vote, own, regional, address, row)"
        )
        self._db.execute(
            f"CREATE TABLE pages (url, rank, unsure, {', '.join(self._columns.values())})"
        )

    def add(self, entries: list[Entry]) -> None:
        members = [
            (r.group, r.url, bool(r.strategies), target, vote, own, regional, address, _encode(r))
            for r, target, vote, own, _, regional, _, address in entries
        ]
        self._db.executemany("INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", members)
        pages = [
            (
                e.row.url,
                not e.kept_on_trust,
                _is_unsure(e.row),
                *map(_number, e.row.strategies.values()),
            )
            for e in entries
            if e.row.strategies
        ]
        marks = ", ".join("?" * (len(self._columns) + 3))
        self._db.executemany(f"INSERT INTO pages VALUES ({marks})", pages)

    def groups(self) -> Iterator[Group]:
        members = map(_Member._make, self._db.execute("SELECT * FROM members ORDER BY grp, url"))
        for group, found in groupby(members, itemgetter(0)):
            if group is None:
                yield from (Group([member]) for member in found)
            else:
                yield Group(list(found))

    def figures(self) -> dict[str, dict[str, int]]:
        """For each strategy: its groups, and the contents (by ``auto``) that it would lose."""
        pages = self._one("SELECT count(*) FROM pages")
        figures = {}
        for name, column in self._columns.items():
            groups = self._one(f"SELECT count(*) FROM (SELECT 1 FROM pages GROUP BY {column})")
            merges = groups < pages and name != "auto"
            lost = self._one(f"SELECT count(*) FROM ({self._lost(name)})") if merges else 0
            figures[name] = {"groups": groups, "duplicates": pages - groups, "would_lose": lost}
        return figures

    def lost_by(self, strategy: str, most: int) -> list[str]:
        return [
            url for (url,) in self._db.execute(f"{self._lost(strategy)} ORDER BY 1 LIMIT {most}")
        ]

    def unverified_by(self, strategy: str) -> int:
        return self._one(f"SELECT count(*) FROM ({self._lost(strategy, unsure=True)})")

    def _lost(self, strategy: str, unsure: bool = False) -> str:
        """One URL for each content that is gone if one page is kept from each group.

        With ``unsure``, for those instead that were not shown to differ from their target.
        """
        column, auto = self._columns[strategy], self._columns["auto"]
        kept = f"SELECT {auto} AS content, min(rank || url) FROM pages GROUP BY {column}"
        return (
            f"SELECT min(url) FROM pages WHERE {auto} NOT IN (SELECT content FROM ({kept})) "
            f"GROUP BY {auto} HAVING max(unsure) = {int(unsure)}"
        )

    def _one(self, sql: str) -> int:
        return int(self._db.execute(sql).fetchone()[0])

    def close(self) -> None:
        self._db.close()


def _is_unsure(row: Row) -> bool:
    return "target-unverified" in row.findings


def _number(group: str) -> int:
    return int(group, 16) >> 1
