"""``findings.csv`` and ``todo.csv``."""

from collections.abc import Iterable

from canonbot.output import Drafts
from canonbot.reports.files import open_csv
from canonbot.reports.todo.tasks import PageFinding, TodoTask

_FINDING_COLUMNS = (
    "severity code url title detail cause fix pattern this_text other_text linked_from paste"
)
_TASK_COLUMNS = (
    "severity code pattern pages matching_pages declares cause fix "
    "examples detail this_text other_text linked_from paste"
)
_LINKS_LISTED = 10


class FindingsSheet:
    def __init__(self, drafts: Drafts) -> None:
        self._write = open_csv(drafts, "findings.csv", _FINDING_COLUMNS)

    def add(self, finding: PageFinding, task: TodoTask) -> None:
        severity, cause, fix = task.kind
        where = (finding.url, finding.title, finding.detail)
        lists = map(" ".join, (finding.linked_from, finding.paste))
        evidence = (task.pattern, *_texts(finding), *lists)
        self._write((severity, finding.code, *where, cause, fix, *evidence))


def write_tasks(drafts: Drafts, tasks: Iterable[TodoTask]) -> None:
    write = open_csv(drafts, "todo.csv", _TASK_COLUMNS)
    for task in tasks:
        severity, cause, fix = task.kind
        first = task.examples[0]
        links = dict.fromkeys(url for example in task.examples for url in example.linked_from)
        fields = (
            *(severity, task.code, task.pattern, str(task.pages), str(task.matching_pages)),
            *(task.declares, cause, fix, " ".join(example.url for example in task.examples)),
            *(first.detail, *_texts(first), " ".join(list(links)[:_LINKS_LISTED])),
            " ".join(first.paste),
        )
        write(fields)


def _texts(finding: PageFinding) -> tuple[str, str]:
    difference = finding.difference
    return (difference.this, difference.other) if difference else ("", "")
