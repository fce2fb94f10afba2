"""Writing every result file of a run, and the totals of ``stats.json``."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from canonbot.core.strategies import STRATEGIES
from canonbot.core.urlrules import VERSION, describe_rules
from canonbot.dedupe.copies import WOULD_DROP
from canonbot.matching.measurer import noise_of
from canonbot.output import Drafts, replacing_results
from canonbot.reports.checks import add_links, check_across_pages, check_coverage
from canonbot.reports.database import IGNORE_JSON, IGNORE_SELECTOR, Database, temporary_database
from canonbot.reports.files import add_changes, write_changes, write_tables
from canonbot.reports.grouping import choose_representatives, complete_rows
from canonbot.reports.html import mark_as_failed, render_report
from canonbot.reports.rows import Rows
from canonbot.reports.todo import TodoList, TodoTask, by_code
from canonbot.stores.base import FORMAT
from canonbot.stores.state import State

_TASKS_PER_CODE = 10
_MAKE_PARTIAL = {"resumed_after_crash", "downloads/abandoned", "errors/store", "errors/internal"}
# A sitemap may be all that still answers, so other replies count only if they outnumber failures.
_REACHED_A_PAGE = "SELECT max(is_document) OR sum(is_page) > sum(reason = 'no-page') FROM pages"
_LOST_PAGES_LISTED = 1_000

# A strategy can lose a content only if one of its groups mixes contents, as auto tells them apart.
_GROUPS = """
SELECT count(*), max(is_mixed) FROM (
    SELECT min(by_auto) != max(by_auto) AS is_mixed FROM pages WHERE is_page GROUP BY {column})
"""
# One URL for each content that is gone if the strategy keeps one page of each of its groups.
# ``is_unsure``: the content was not shown to differ from its target.
_LOST_TABLE = "CREATE TABLE lost (strategy, url, is_unsure)"
_ADD_LOST = """
WITH kept AS (
    SELECT by_auto, min((NOT kept_on_trust) || url) FROM pages WHERE is_page GROUP BY {column})
INSERT INTO lost
SELECT ?, min(url), max(id IN (SELECT page FROM findings WHERE code = 'target-unverified'))
FROM pages WHERE is_page AND by_auto NOT IN (SELECT by_auto FROM kept) GROUP BY by_auto
"""
_LOST = "SELECT url FROM lost WHERE strategy = ? AND NOT is_unsure"
_UNVERIFIED = "SELECT count(*) FROM lost WHERE strategy = 'canonical' AND is_unsure"
_WASTED = "SELECT count(*) - count(DISTINCT grp) FROM pages WHERE is_page AND by_spider"
_SOURCES = "SELECT sources, count(*) FROM pages WHERE sources != '' GROUP BY 1"


async def write_results(
    state: State, folder: Path | None, samples: Mapping[str, tuple[str, str]] = {}
) -> dict[str, Any]:
    """Write the files, unless there is no folder, and return what ``stats.json`` holds.

    ``samples`` has two values of each item field that kept duplicates.
    """
    with temporary_database() as db:
        stats = await _run_figures(state)
        await Rows(state).fill(db)
        await add_changes(db, state)
        if stats["saw_links"]:
            from canonbot.reports.mentions import check_mentions

            await check_mentions(db, state)
        check_across_pages(db)
        choose_representatives(db)
        coverage = check_coverage(db, stats["saw_links"])
        complete_rows(db)
        tasks = TodoList(db).in_detail()
        rules = describe_rules((await state.rules.everything()).values())
        stats |= _page_figures(db, state.run.strategy) | coverage
        stats |= {
            "doubts": db.value("SELECT count(*) FROM doubts"),
            "todo": _largest(tasks),
            "rules": dict(Counter(rule["status"] for rule in rules)),
            "suggestions": await _suggestions(db, state, IGNORE_SELECTOR),
            "json_suggestions": await _suggestions(db, state, IGNORE_JSON),
            "field_samples": dict(samples),
            "output": None,
        }
        if folder is None:
            return stats
        lists_changes = state.run.lists_changes or await state.changes.has_entries()
        with replacing_results(folder) as drafts:
            write_changes(db, lists_changes, drafts)
            # A site that is down must not blank the last crawl's results, nor pass for that crawl.
            if (folder / "pages.jsonl").exists() and not db.value(_REACHED_A_PAGE):
                mark_as_failed(folder, drafts, state.run.started_at)
                return stats
            stats["output"] = str(folder)
            _write_json(drafts, "stats.json", stats)
            _write_json(drafts, "rules.json", {"version": VERSION, "rules": rules})
            add_links(db)
            write_tables(db, tasks, drafts)
            report = render_report(db, stats, rules, tasks, lists_changes)
            drafts.open("report.html").writelines(report)
    return stats


async def _suggestions(db: Database, state: State, setting: str) -> list[dict[str, Any]]:
    if not db.count_pages("remedy GLOB ?", f"{setting}=*"):
        return []
    from canonbot.reports.suggestions import suggestions  # most crawls have none to try

    return await suggestions(db, state, setting)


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
        "noise": noise,
    }


def _page_figures(db: Database, chosen: str) -> dict[str, Any]:
    """``chosen`` is the run's strategy, which may be the user's own."""
    columns = {name: f"by_{name}" for name in STRATEGIES}
    columns.setdefault(chosen, "grp")
    pages = db.count_pages("is_page")
    db.execute(_LOST_TABLE)
    strategies = {name: _of_strategy(db, name, column, pages) for name, column in columns.items()}
    return {
        "urls": db.count_pages("1"),
        "pages": pages,
        "contents": strategies[chosen]["groups"],
        "uncompared": db.count_pages("reason = 'no-content'"),
        "downloads_wasted": db.value(_WASTED),
        "strategies": strategies,
        "lost_on_trust": {
            "count": strategies["canonical"]["would_lose"],
            "pages": list(
                db.column(f"{_LOST} ORDER BY url LIMIT ?", "canonical", _LOST_PAGES_LISTED)
            ),
            "unverified": db.value(_UNVERIFIED),
        },
        "declarations": _by_source(db),
        "findings": db.finding_totals(),
    }


def _of_strategy(db: Database, name: str, column: str, pages: int) -> dict[str, int]:
    groups, mixes_contents = db.execute(_GROUPS.format(column=column)).fetchone()
    if mixes_contents:
        db.execute(_ADD_LOST.format(column=column), [name])
    lost = db.value(f"SELECT count(*) FROM ({_LOST})", name)
    return {"groups": groups, "duplicates": pages - groups, "would_lose": lost}


def _by_source(db: Database) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for sources, pages in db.execute(_SOURCES):
        for source in sources.split():
            totals[source] += pages
    return dict(sorted(totals.items()))
