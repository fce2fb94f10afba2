"""Writing every result file of a run."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from canonbot.core.chains import BARRED
from canonbot.core.urlrules.rulesfile import VERSION, describe_rules
from canonbot.dedupe.copies import WOULD_DROP
from canonbot.matching.measurer import noise_of
from canonbot.output import replacing_results
from canonbot.reports.changes import write_changes
from canonbot.reports.checks.coverage import Coverage
from canonbot.reports.failed_run import mark_report
from canonbot.reports.files import RowFiles
from canonbot.reports.grouping import Grouping
from canonbot.reports.html import HtmlReport
from canonbot.reports.links import LinksSheet
from canonbot.reports.rows import Row, Rows
from canonbot.reports.suggestions import suggestions
from canonbot.reports.tally import IGNORE_JSON, IGNORE_SELECTOR, Tally
from canonbot.reports.todo.planner import TodoPlanner
from canonbot.reports.todo.sheets import FindingsSheet, write_tasks
from canonbot.reports.todo.tasks import TodoTask, by_code
from canonbot.stores.base import FORMAT
from canonbot.stores.state import State

_LOST_PAGES_LISTED = 1_000
_TASKS_PER_CODE = 10
_MAKE_PARTIAL = ("resumed_after_crash", "downloads/abandoned", "errors/store", "errors/internal")


async def write_results(
    state: State, folder: Path | None, samples: Mapping[str, tuple[str, str]] | None = None
) -> dict[str, Any]:
    """Write the files, unless there is no folder, and return what ``stats.json`` holds.

    ``samples`` has two values of each item field that kept duplicates.
    """
    rows, tally = Rows(state), Tally()
    with closing(Grouping(list(rows.strategies))) as grouping, ExitStack() as stack:
        has_documents, balance, coverage = False, 0, Coverage()
        async for entries in rows.entries():
            grouping.add(entries)
            has_documents = has_documents or any(entry.is_document for entry in entries)
            balance += sum(1 for entry in entries if entry.row.strategies)
            balance -= sum(1 for entry in entries if entry.row.reason == "no-page")
            for entry in entries:
                _count(entry.row, coverage)
        on_site = coverage.findings()
        has_pages = has_documents or balance > 0  # a sitemap may be all that still answers
        if folder is not None and not has_pages and (folder / "pages.jsonl").exists():
            await _keep_old_results(state, folder)
            folder = None
        planner = stack.enter_context(closing(TodoPlanner()))
        links = stack.enter_context(closing(LinksSheet()))
        report = stack.enter_context(closing(HtmlReport(links)))
        readers: list[Tally | TodoPlanner | RowFiles | LinksSheet | HtmlReport] = [tally, planner]
        drafts = None if folder is None else stack.enter_context(replacing_results(folder))
        if drafts is not None:
            readers += (RowFiles(drafts), links, report)
        for group in grouping.groups():
            for reader in readers:
                reader.start(group)
            for row in group.rows():
                if on_site and _is_missed(row):  # it stands on the first such URL
                    row.add_findings([on_site.pop()])
                for reader in readers:
                    reader.add(row)
        tasks = planner.tasks([FindingsSheet(drafts).add, report.add_finding] if drafts else [])
        stats = await _stats(state, tally, grouping, folder)
        stats["todo"] = [_describe(t) for alike in by_code(tasks) for t in alike[:_TASKS_PER_CODE]]
        stats["unread"] = coverage.totals()[1]
        stats["barred"] = coverage.barred
        rules = describe_rules((await state.rules.everything()).values())
        stats["field_samples"] = dict(samples or {})
        stats["rules"] = dict(Counter(rule["status"] for rule in rules))
        if drafts is not None:
            for name, document in (
                ("stats", stats),
                ("rules", {"version": VERSION, "rules": rules}),
            ):
                file = drafts.open(f"{name}.json")
                file.write(json.dumps(document, indent=2, ensure_ascii=False) + "\n")
            write_tasks(drafts, tasks)
            await write_changes(state, drafts)
            await links.write(state, drafts)
            drafts.open("report.html").writelines(await report.render(state, stats, rules, tasks))
    return stats


async def _keep_old_results(state: State, folder: Path) -> None:
    """A site that is down must not blank the last crawl's results, nor pass for that crawl."""
    with replacing_results(folder) as drafts:
        await write_changes(state, drafts)
        mark_report(folder, drafts, state.run.started_at)


def _is_missed(row: Row) -> bool:
    return row.is_unread or row.error == BARRED or row.reason == "redirect"


def _count(row: Row, coverage: Coverage) -> None:
    if row.error == BARRED and row.fetched_by == "spider":
        coverage.add_barred(is_listed=row.is_unread)
    elif row.is_unread:
        coverage.add_failure()
    elif row.strategies:
        coverage.add_page(row.url, row.title)
    elif row.reason == "redirect" and row.same_as:
        coverage.add_redirect(row.url, row.same_as)


def _describe(task: TodoTask) -> dict[str, Any]:
    return {"code": task.code, "pattern": task.pattern, "pages": task.pages, "says": task.headline}


async def _stats(
    state: State, tally: Tally, grouping: Grouping, folder: Path | None
) -> dict[str, Any]:
    run, strategies = state.run, grouping.figures()
    counts: Counter[str] = Counter()
    workers = [w for w in (await state.workers.everything()).values() if w.run == state.id]
    for worker in workers:
        counts.update(worker.counts)
    last = max(workers, key=lambda worker: worker.seen_at, default=None)
    reached_end = last is not None and (last.drained or last.ended == "finished")
    lost = strategies["canonical"]["would_lose"]
    unsure = tally.findings["target-unverified"]
    noise = {site: await noise_of(state, site) for site in await state.noise.everything()}
    return {
        "run": run.name,
        "spider": run.spider,
        "strategy": run.strategy,
        "state": state.store.location,
        "output": folder and str(folder),
        "skipping": run.skipping,
        "ignore_fields": list(run.ignore_fields),
        "started_at": run.started_at,
        "ended_at": last.seen_at if last else run.started_at,
        "saw_links": await state.mentions.has_entries(),
        "partial": not reached_end or any(counts[name] for name in _MAKE_PARTIAL),
        "urls": tally.urls,
        "pages": tally.pages,
        "contents": strategies[run.strategy]["groups"],
        "uncompared": tally.uncompared,
        "downloads_wasted": tally.wasted,
        "strategies": strategies,
        "lost_on_trust": {
            "count": lost,
            "pages": grouping.lost_by("canonical", _LOST_PAGES_LISTED) if lost else [],
            "unverified": grouping.unverified_by("canonical") if unsure else 0,
        },
        "declarations": dict(sorted(tally.declarations.items())),
        "findings": dict(tally.findings.most_common()),
        "counts": dict(sorted(counts.items())),
        "suggestions": await suggestions(state, tally.remedies(IGNORE_SELECTOR)),
        "json_suggestions": await suggestions(state, tally.remedies(IGNORE_JSON)),
        "equal_pair": await state.examples.get(WOULD_DROP),
        "warnings": sorted((await state.warnings.everything()).values()),
        "doubts": sum([len(batch) async for batch in state.doubts.batches()]),
        "format": FORMAT,
        "noise": {s: list(dict.fromkeys(map(str, noise[s]))) for s in sorted(noise) if noise[s]},
    }
