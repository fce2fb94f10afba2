"""The result files that are written a row at a time."""

import csv
from contextlib import ExitStack
from pathlib import Path

from msgspec import json

from canonbot.core.findings import KINDS
from canonbot.output import replacing
from canonbot.reports.grouping import Group
from canonbot.reports.rows import Row
from canonbot.reports.text import cell

_encode = json.Encoder().encode
# The byte order mark is what tells a spreadsheet that the file is UTF-8.
_FOR_SPREADSHEETS = "utf-8-sig"


class RowFiles:
    """The files take the place of the old ones when ``stack`` closes without an error."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._pages = stack.enter_context(replacing(folder / "pages.jsonl")).buffer
        self._groups = stack.enter_context(replacing(folder / "groups.jsonl")).buffer
        self._findings, self._aliases = (
            csv.writer(stack.enter_context(replacing(folder / name, _FOR_SPREADSHEETS)))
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
            severity, cause = KINDS[code]
            self._findings.writerow(
                (severity, code, *map(cell, (row.url, row.title, detail)), cause)
            )
        if row.duplicate:
            fields = (
                row.url,
                row.representative or "",
                row.reason,
                str(row.status or ""),
                row.title,
            )
            self._aliases.writerow(map(cell, fields))
