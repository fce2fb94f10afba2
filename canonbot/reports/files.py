"""The JSON Lines and CSV files. Each is one query."""

import csv
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, islice
from operator import itemgetter

from msgspec import json

from canonbot.output import Drafts
from canonbot.reports.database import FILE_ORDER, Database
from canonbot.reports.page_findings import PageFinding
from canonbot.reports.reasons import shown_reason
from canonbot.reports.redaction import without_secrets
from canonbot.reports.text import cell
from canonbot.reports.todo.tasks import TodoTask

_FINDING_COLUMNS = (
    "severity code url title detail cause fix pattern this_text other_text linked_from paste"
)
_TASK_COLUMNS = (
    "severity code pattern pages matching_pages declares cause fix "
    "examples detail this_text other_text linked_from paste"
)
_LINKS_LISTED = 10

_Cells = tuple[str, ...]


def write_tables(db: Database, tasks: list[TodoTask], drafts: Drafts) -> None:
    _write_lines(drafts, "pages.jsonl", db.lines("1"))
    _write_lines(drafts, "groups.jsonl", _groups(db))
    _write_csv(drafts, "aliases.csv", "url representative reason status title", _aliases(db))
    _write_csv(drafts, "findings.csv", _FINDING_COLUMNS, _findings(db, tasks))
    _write_csv(drafts, "todo.csv", _TASK_COLUMNS, map(_task, tasks))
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
        yield json.encode({"group": group, "representative": urls[0], "members": urls})


def _aliases(db: Database) -> Iterator[_Cells]:
    for row in db.rows("is_duplicate"):
        reason = shown_reason(row.reason, has_aliases=True)
        yield row.url, str(row.representative), reason, str(row.status or ""), row.title


def _findings(db: Database, tasks: list[TodoTask]) -> Iterator[_Cells]:
    by_number = {(task.code, task.number): task for task in tasks}
    numbers = db.execute("SELECT code, task FROM findings ORDER BY id")
    for number, finding in zip(numbers, db.findings("1 ORDER BY id"), strict=True):
        task = by_number[number]
        severity, cause, fix = task.kind
        yield (
            *(severity, finding.code, finding.url, finding.title, finding.detail, cause, fix),
            *(task.pattern, *_texts(finding)),
            *(" ".join(finding.linked_from), " ".join(finding.paste)),
        )


def _task(task: TodoTask) -> _Cells:
    severity, cause, fix = task.kind
    first = task.examples[0]
    links = dict.fromkeys(url for example in task.examples for url in example.linked_from)
    return (
        *(severity, task.code, task.pattern, str(task.pages), str(task.matching_pages)),
        *(task.declares, cause, fix, " ".join(example.url for example in task.examples)),
        *(first.detail, *_texts(first), " ".join(islice(links, _LINKS_LISTED))),
        " ".join(first.paste),
    )


def _texts(finding: PageFinding) -> tuple[str, str]:
    difference = finding.difference
    return (difference.this, difference.other) if difference else ("", "")
