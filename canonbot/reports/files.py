"""The JSON Lines and CSV files. Each is one query."""

import csv
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import msgspec

from canonbot.core.findings import KINDS
from canonbot.output import Drafts
from canonbot.reports.database import FILE_ORDER, Database, Row
from canonbot.reports.text import cell, shown_reason, without_secrets
from canonbot.reports.todo import TodoTask, difference_behind
from canonbot.stores.state import State

CHANGES_FILE = "changes.jsonl"
DOUBTS_FILE = "doubts.jsonl"

_FINDING_COLUMNS = (
    "severity code url title detail cause fix pattern this_text other_text linked_from paste"
)
_TASK_COLUMNS = (
    "severity code pattern pages matching_pages declares cause fix "
    "examples detail this_text other_text linked_from paste"
)
_LINKS_LISTED = 10
_FINDINGS = f"""
SELECT id, code, pattern FROM pages CROSS JOIN findings ON page = id
ORDER BY {FILE_ORDER}, findings.rowid
"""

_Cells = tuple[str, ...]


def discard_changes(folder: Path) -> None:
    """The last run's files must not be taken for this one's, even if this one is killed."""
    for name in (CHANGES_FILE, DOUBTS_FILE):
        with suppress(OSError):
            (folder / name).unlink()


async def add_changes(db: Database, state: State) -> None:
    async for _, change in state.changes.items():
        db.insert("changes", {"change": change.change, "line": _line(change.as_dict())})
    async for _, doubt in state.doubts.items():
        row = {"key": json.loads(doubt.key or "null"), "url": doubt.url, "why": doubt.why}
        db.insert("doubts", {"line": _line(row)})


def _line(row: object) -> bytes:
    """JSON from a site may hold half a surrogate pair, which no encoding can write."""
    return json.dumps(row, ensure_ascii=False).encode("utf-8", "backslashreplace")


def write_changes(db: Database, lists_changes: bool, drafts: Drafts) -> None:
    for table, name in (("changes", CHANGES_FILE), ("doubts", DOUBTS_FILE)):
        if lists_changes:
            _write_lines(drafts, name, db.column(f"SELECT line FROM {table}"))
        else:
            drafts.remove(name)


def write_tables(db: Database, tasks: list[TodoTask], drafts: Drafts) -> None:
    _write_lines(drafts, "pages.jsonl", db.lines("1"))
    _write_lines(drafts, "groups.jsonl", _groups(db))
    _write_csv(drafts, "aliases.csv", "url representative reason status title", _aliases(db))
    _write_csv(drafts, "findings.csv", _FINDING_COLUMNS, _findings(db))
    _write_csv(drafts, "todo.csv", _TASK_COLUMNS, _tasks(db, tasks))
    links = db.execute("SELECT * FROM links ORDER BY code, url, page, link")
    _write_csv(drafts, "links.csv", "code url linked_from link", links)


def _write_lines(drafts: Drafts, name: str, lines: Iterable[bytes]) -> None:
    drafts.open(name).buffer.writelines(line + b"\n" for line in lines)


def _write_csv(drafts: Drafts, name: str, columns: str, rows: Iterable[_Cells]) -> None:
    # The byte order mark is what tells a spreadsheet that the file is UTF-8.
    writer = csv.writer(drafts.open(name, "utf-8-sig"))
    writer.writerow(columns.split())
    writer.writerows(map(_safe_cell, row) for row in rows)


@lru_cache(maxsize=256)  # most cells of a finding are those of the one before
def _safe_cell(text: str) -> str:
    return cell(without_secrets(text))


def _groups(db: Database) -> Iterator[bytes]:
    members = db.execute(f"SELECT grp, url FROM pages WHERE grp NOTNULL ORDER BY {FILE_ORDER}")
    for group, found in groupby(members, itemgetter(0)):
        urls = [url for _, url in found]
        yield msgspec.json.encode({"group": group, "representative": urls[0], "members": urls})


def _aliases(db: Database) -> Iterator[_Cells]:
    for row in db.rows("is_duplicate"):
        reason = shown_reason(row.reason, has_aliases=True)
        yield row.url, str(row.representative), reason, str(row.status or ""), row.title


def _findings(db: Database) -> Iterator[_Cells]:
    for page, code, pattern in db.execute(_FINDINGS):
        row = db.row(page)
        severity, cause, fix = KINDS[code]
        yield (
            *(severity, code, row.url, row.title, row.finding_details[code], cause, fix, pattern),
            *_last_cells(row, code, row.linked_from),
        )


def _tasks(db: Database, tasks: list[TodoTask]) -> Iterator[_Cells]:
    for task in tasks:
        severity, cause, fix = task.kind
        examples = task.examples(db)
        first, urls, links = db.row(examples[0][0]), [], {}
        for page, url, _ in examples:
            urls.append(url)
            links.update(dict.fromkeys(db.row(page).linked_from))
        yield (
            *(severity, task.code, task.pattern, str(task.pages), str(task.matching_pages)),
            *(task.declares, cause, fix, " ".join(urls), first.finding_details[task.code]),
            *_last_cells(first, task.code, islice(links, _LINKS_LISTED)),
        )


def _last_cells(row: Row, code: str, linked_from: Iterable[str]) -> _Cells:
    difference = difference_behind(row, code)
    texts = (difference.this, difference.other) if difference else ("", "")
    return *texts, " ".join(linked_from), " ".join(row.paste.get(code, ()))
