"""The result files that are written a row at a time."""

import csv
from collections.abc import Callable, Iterable

from msgspec import json

from canonbot.output import Drafts
from canonbot.reports.grouping import Group
from canonbot.reports.reasons import shown_reason
from canonbot.reports.redaction import without_secrets
from canonbot.reports.rows import Row
from canonbot.reports.text import cell

_encode = json.Encoder().encode


def open_csv(drafts: Drafts, name: str, columns: str) -> Callable[[Iterable[str]], object]:
    """Start a file with these columns, and return the function that writes a row."""
    # The byte order mark is what tells a spreadsheet that the file is UTF-8.
    writer = csv.writer(drafts.open(name, "utf-8-sig"))
    writer.writerow(columns.split())
    return lambda fields: writer.writerow(map(cell, map(without_secrets, fields)))


class RowFiles:
    def __init__(self, drafts: Drafts) -> None:
        self._pages = drafts.open("pages.jsonl").buffer
        self._groups = drafts.open("groups.jsonl").buffer
        self._write_alias = open_csv(
            drafts, "aliases.csv", "url representative reason status title"
        )

    def start(self, group: Group) -> None:
        if group.id is not None:
            row = {"group": group.id, "representative": group.representative, "members": group.urls}
            self._groups.write(_encode(row) + b"\n")

    def add(self, row: Row) -> None:
        self._pages.write(_encode(row) + b"\n")
        if row.duplicate:
            fields = (
                row.url,
                row.representative or "",
                shown_reason(row.reason, has_aliases=True),
                str(row.status or ""),
                row.title,
            )
            self._write_alias(fields)
