"""Writing every result file of a run."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from canonbot.core.urlrules import VERSION, describe_rules
from canonbot.dedupe.copies import WOULD_DROP
from canonbot.matching.measurer import noise_of
from canonbot.output import Drafts, replacing_results
from canonbot.reports.changes import write_changes
from canonbot.reports.checks.coverage import coverage_of, note_if_unreadable
from canonbot.reports.database import Database, temporary_database
from canonbot.reports.failed_run import mark_report
from canonbot.reports.figures import page_figures
from canonbot.reports.files import write_tables
from canonbot.reports.grouping import choose_representatives, complete_rows
from canonbot.reports.html import render_report
from canonbot.reports.links import add_links
from canonbot.reports.remedies import remedies
from canonbot.reports.rows import IGNORE_JSON, IGNORE_SELECTOR, Rows
from canonbot.reports.suggestions import suggestions
from canonbot.reports.todo.planner import plan_tasks
from canonbot.reports.todo.tasks import TodoTask, by_code
from canonbot.stores.base import FORMAT
from canonbot.stores.state import State

_TASKS_PER_CODE = 10
_MAKE_PARTIAL = {"resumed_after_crash", "downloads/abandoned", "errors/store", "errors/internal"}
# A sitemap may be all that still answers, so other replies count only if they outnumber failures.
_REACHED_A_PAGE = "SELECT max(is_document) OR sum(is_page) > sum(reason = 'no-page') FROM pages"


async def write_results(
    state: State, folder: Path | None, samples: Mapping[str, tuple[str, str]] | None = None
) -> dict[str, Any]:
    """Write the files, unless there is no folder, and return what ``stats.json`` holds.

    ``samples`` has two values of each item field that kept duplicates.
    """
    with temporary_database() as db:
        async for entries in Rows(state).entries():
            db.add_pages(entries)
        choose_representatives(db)
        stats = await _run_figures(state)
        coverage = coverage_of(db, stats["saw_links"])
        note_if_unreadable(db, coverage)
        complete_rows(db)
        tasks = plan_tasks(db)
        rules = describe_rules((await state.rules.everything()).values())
        stats |= page_figures(db, state.run.strategy) | {
            "unread": coverage.unread,
            "barred": coverage.barred,
            "todo": _largest(tasks),
            "rules": dict(Counter(rule["status"] for rule in rules)),
            "suggestions": await suggestions(state, list(remedies(db, IGNORE_SELECTOR))),
            "json_suggestions": await suggestions(state, list(remedies(db, IGNORE_JSON))),
            "field_samples": dict(samples or {}),
            "output": None,
        }
        if folder is None:
            return stats
        with replacing_results(folder) as drafts:
            await write_changes(state, drafts)
            if _would_blank(db, folder):
                mark_report(folder, drafts, state.run.started_at)
                return stats
            stats["output"] = str(folder)
            _write_json(drafts, "stats.json", stats)
            _write_json(drafts, "rules.json", {"version": VERSION, "rules": rules})
            await add_links(db, state)
            write_tables(db, tasks, drafts)
            report = await render_report(db, state, stats, rules, tasks)
            drafts.open("report.html").writelines(report)
    return stats


def _would_blank(db: Database, folder: Path) -> bool:
    """A site that is down must not blank the last crawl's results, nor pass for that crawl."""
    return (folder / "pages.jsonl").exists() and not db.value(_REACHED_A_PAGE)


def _write_json(drafts: Drafts, name: str, document: object) -> None:
    drafts.open(name).write(json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def _largest(tasks: list[TodoTask]) -> list[dict[str, Any]]:
    return [
        {"code": task.code, "pattern": task.pattern, "pages": task.pages, "says": task.headline}
        for alike in by_code(tasks)
        for task in alike[:_TASKS_PER_CODE]
    ]


async def _run_figures(state: State) -> dict[str, Any]:
    run = state.run
    workers = [w for w in (await state.workers.everything()).values() if w.run == state.id]
    counts: Counter[str] = Counter()
    ended_at, reached_end = run.started_at, False
    for worker in sorted(workers, key=lambda worker: worker.seen_at):  # the last one decides
        counts.update(worker.counts)
        ended_at, reached_end = worker.seen_at, worker.drained or worker.ended == "finished"
    noise = {}
    for site in sorted(await state.noise.everything()):
        if rules := await noise_of(state, site):
            noise[site] = list(dict.fromkeys(map(str, rules)))
    return {
        "run": run.name,
        "spider": run.spider,
        "strategy": run.strategy,
        "state": state.store.location,
        "format": FORMAT,
        "skipping": run.skipping,
        "ignore_fields": list(run.ignore_fields),
        "started_at": run.started_at,
        "ended_at": ended_at,
        "saw_links": await state.mentions.has_entries(),
        "partial": not reached_end or any(map(counts.get, _MAKE_PARTIAL)),
        "counts": dict(sorted(counts.items())),
        "equal_pair": await state.examples.get(WOULD_DROP),
        "warnings": sorted((await state.warnings.everything()).values()),
        "doubts": sum([len(batch) async for batch in state.doubts.batches()]),
        "noise": noise,
    }
