"""``canonbot diff``: what is new and what was fixed between two crawls."""

from argparse import Namespace
from collections.abc import Iterator

from canonbot.cli.terminal import EXIT_FINDINGS
from canonbot.core.findings import is_as_severe
from canonbot.output import last_stats
from canonbot.reports.text import printable
from canonbot.reports.todo.diff import diff_findings, saw_links
from canonbot.reports.todo.tasks import TodoTask


def diff(args: Namespace) -> int:
    found = diff_findings(args.old, args.new)
    lines = [
        *_section("New", found.new, with_fix=True),
        *_section("Fixed", found.fixed),
        *_section("Not checked by the new crawl", found.unchecked),
    ]
    if last_stats(args.old).get("partial"):
        lines.append("The old crawl is partial: a new finding may be on a page that it missed.")
    if last_stats(args.new).get("partial"):
        lines.append("The new crawl is partial: the pages that it missed may have new findings.")
    if not saw_links(args.old) and saw_links(args.new):
        lines.append(
            "The old crawl did not check links and sitemaps, so all such findings are new."
        )
    new, fixed, unchecked = (sum(task.pages for task in tasks) for tasks in found[:3])
    lines.append(
        f"Findings: {new:,} new, {fixed:,} fixed, {unchecked:,} not checked, "
        f"{found.unchanged:,} unchanged."
    )
    print("\n".join(map(printable, lines)))
    fails = any(is_as_severe(task.kind.severity, args.fail_on) for task in found.new)
    return EXIT_FINDINGS if fails else 0


def _section(title: str, tasks: list[TodoTask], with_fix: bool = False) -> Iterator[str]:
    if not tasks:
        return
    yield f"{title}:"
    for task in tasks:
        yield f"  {task.kind.severity} {task.code}: {task.headline}"
        if with_fix:
            yield f"    {task.kind.cause} Fix: {task.kind.fix}"
        for example in task.examples:
            yield f"    {example.url}" + (f" ({example.detail})" if example.detail else "")
        if task.pages > len(task.examples):
            yield f"    and {task.pages - len(task.examples):,} more"
    yield ""
