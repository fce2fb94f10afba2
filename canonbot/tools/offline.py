"""The commands that use no network: ``dedupe``, ``explain``, ``report`` and ``resolve``."""

import asyncio
import sys
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from scrapy.settings import Settings

from canonbot.config import Config
from canonbot.crawling.startup import open_run, upgrade
from canonbot.errors import ArchiveError, CanonbotError
from canonbot.output import Output, last_stats
from canonbot.reports.results import write_results
from canonbot.reports.text import plural, printable
from canonbot.stores import Store, is_redis, open_store
from canonbot.stores.state import State, runs_in
from canonbot.tools import explain as explaining
from canonbot.tools.feeds.resolve import resolve_feed
from canonbot.tools.terminal import EXIT_ERROR, Progress, conclude
from canonbot.wiring import RunParts


def explain(args: Namespace) -> int:
    print(explaining.explain(args.output, args.url))
    return 0


def resolve(args: Namespace) -> int:
    counts = resolve_feed(args.output, args.feed, args.file, args.field, args.aliases_field)
    written = counts.read - counts.removed
    print(f"Read {plural(counts.read, 'row')}, and wrote {written:,} to {args.file}.")
    print(f"  Removed as duplicates: {counts.removed:,}")
    print(f"  Given their representative's URL: {counts.readdressed:,}")
    print(f"  Not known to this crawl, and left as they are: {counts.unknown:,}")
    return 0


def dedupe(args: Namespace) -> int:
    try:
        from canonbot.tools.archives.dedupe import ArchiveRun
    except ImportError as error:
        raise CanonbotError(f"Reading archives needs canonbot[warc]: {error}.") from None
    spider = SimpleNamespace(name="archive")
    config = Config.from_settings(Settings({"CANONBOT_OUTPUT": args.output, **dict(args.settings)}))
    config = config.for_spider(spider)
    size = 0
    for path in args.archives:
        if not path.is_file():
            raise CanonbotError(f"{path} is not a file.")
        size += path.stat().st_size
    progress, done = Progress(), 0
    total = max(size, 1) * 2  # the archives are read twice

    def advance(read: int) -> None:
        nonlocal done
        done += read
        progress.show(done / total, f"{done / total:.0%}")

    with ExitStack() as cleanup:
        state, folder = open_run(config, spider.name, None, cleanup)
        p = RunParts(state, config, has_items=False)
        run = ArchiveRun(state, p.workers, p.pages, p.measurer, p.cases, p.faults)
        asyncio.run(upgrade(state, config))
        asyncio.run(run.run(args.archives, advance))
        progress.clear()
        if not run.has_captures:
            names = ", ".join(map(str, args.archives))
            empty = f"{names}: no usable record, only logs or revisits without originals"
            raise ArchiveError(f"{'; '.join(run.problems) or empty}. No results were written.")
        stats = asyncio.run(write_results(state, folder))
    status = conclude(stats, args.fail_on)
    for problem in run.problems:
        print(
            f"canonbot: {printable(problem)}; the results cover what could be read.",
            file=sys.stderr,
        )
    return EXIT_ERROR if run.problems else status


def report(args: Namespace) -> int:
    location, name = args.state, args.run
    if not location:
        last = last_stats(args.output)
        location, name = _state_of(args.output, last), name or last.get("run")
    if not is_redis(location) and not Path(location).expanduser().is_file():
        raise CanonbotError(f"There is no state at {location}; --state can name it.")
    with closing(open_store(location)) as store:
        state = asyncio.run(_find_run(store, name))
        with closing(Output(args.output, state.run.name)) as output:
            return conclude(asyncio.run(write_results(state, output.folder)), None)


def _state_of(folder: Path, stats: dict[str, Any]) -> str:
    """The state that the stats name, which may have moved with the folder; or else its latest."""
    if named := stats.get("state"):
        moved = folder / "state" / Path(named).name
        return str(moved if moved.is_file() else named)
    own = (folder / "state").glob("*.sqlite3")
    return str(max(own, key=lambda path: path.stat().st_mtime, default=folder / "state"))


async def _find_run(store: Store, name: str | None) -> State:
    runs = (await runs_in(store).everything()).values()
    wanted = [run for run in runs if name in (None, run.name)]
    if not wanted:
        known = sorted({run.name for run in runs})
        raise CanonbotError(f"{store.location} has no such run. Its runs: {known}.")
    return State(store, max(wanted, key=lambda run: run.started_at))
