"""The result files that are written a row at a time."""

import csv

from msgspec import json

from canonbot.core.findings import KINDS
from canonbot.output import Drafts
from canonbot.reports.grouping import Group
from canonbot.reports.rows import Row, shown_reason
from canonbot.reports.text import cell

_encode = json.Encoder().encode
# The byte order mark is what tells a spreadsheet that the file is UTF-8.
_FOR_SPREADSHEETS = "utf-8-sig"


class RowFiles:
    def __init__(self, drafts: Drafts) -> None:
        self._pages = drafts.open("pages.jsonl").buffer
        self._groups = drafts.open("groups.jsonl").buffer
        self._findings, self._aliases = (
            csv.writer(drafts.open(name, _FOR_SPREADSHEETS))
            for name in ("findings.csv", "aliases.csv")
        )
        self._findings.writerow(("severity", "code", "url", "title", "detail", "cause"))
        self._aliases.writerow(("url", "representative", "reason", "status", "title"))

    def start(self, group: Group) -> None:
        if group.id is not None:
            row = {"group": group.id, "representative": group.representative, "members": group.urls}
            self._groups.write(_encode(row) + b"\n")

    def add(self, row: Row) -> None:
        self._pages.write(_encode(row) + b"\n")
        for code, detail in row.finding_details.items():
            severity, cause, _ = KINDS[code]
            self._findings.writerow(
                (severity, code, *map(cell, (row.url, row.title, detail)), cause)
            )
        if row.duplicate:
            fields = (
                row.url,
                row.representative or "",
                shown_reason(row.reason, has_aliases=True),
                str(row.status or ""),
                row.title,
            )
            self._aliases.writerow(map(cell, fields))
