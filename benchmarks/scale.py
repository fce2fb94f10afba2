"""Many pages through the core and the store, with no network, result files included."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.processes import peak_mb
from canonbot.config import Config
from canonbot.core.carried import CallbackKey
from canonbot.core.items.origin import Origin
from canonbot.core.items.reading import likeness_of
from canonbot.core.pages import Reply
from canonbot.crawling.startup import open_run
from canonbot.dedupe.copies import PageDedupe
from canonbot.dedupe.notes import PageNotes
from canonbot.dedupe.sources import Entry, Outcome, Source
from canonbot.matching.repository import Arrival
from canonbot.reports.results import write_results
from canonbot.stores.state import State
from canonbot.wiring import RunParts
from testsite.site import prose
from testsite.sites.template import page

_ORIGIN = "http://127.0.0.1"
_TEXTS = [f"<p>{prose(seed, 5)}</p>" for seed in range(1009)]


def _story(number: int) -> str:
    paragraphs = (_TEXTS[(number // 1009**part + part) % 1009] for part in range(3))
    return f"<h1>Story {number}</h1>{''.join(paragraphs)}"


def _mixed(number: int) -> tuple[str, str]:
    """Every fifth page is an alias of a much earlier one."""
    story, query = (number, "") if number % 5 != 4 else (number // 10 * 5, f"?from={number}")
    return f"/story/{story}{query}", page(_story(story), f"{_ORIGIN}/story/{story}")


SHAPES: dict[str, Callable[[int], tuple[str, str]]] = {
    "mixed": _mixed,
    "aliases of one page": lambda n: (f"/one?v={n}" if n else "/one", page(_story(0), "/one")),
    "distinct pages that declare the home page": lambda n: (f"/{n or ''}", page(_story(n), "/")),
    "pages that differ in one number": lambda n: (f"/{n}", page(f"{_story(0)}<p>Part {n}</p>")),
}


class Scaled(NamedTuple):
    cpu_per_page: float
    added_mb: float
    contents: int


def repeat(shape: str, pages: int, times: int = 1) -> list[Scaled]:
    return [measure(shape, pages) for _ in range(times)]


def measure(shape: str, pages: int) -> Scaled:
    before, start = peak_mb(), time.process_time()
    with TemporaryDirectory() as output, ExitStack() as cleanup:
        config = Config(output=output)
        state, folder = open_run(config, "scale", None, cleanup)
        asyncio.run(_judge_all(state, config, SHAPES[shape], pages))
        stats = asyncio.run(write_results(state, folder))
        cpu = time.process_time() - start
    return Scaled(cpu / pages, peak_mb() - before, stats["contents"])


async def _judge_all(
    state: State, config: Config, make: Callable[[int], tuple[str, str]], pages: int
) -> None:
    parts, key = RunParts(state, config), CallbackKey("parse", {})
    await parts.workers.join()
    for number in range(pages):
        path, body = make(number)
        read = await parts.pages.read(Arrival(Reply(_ORIGIN + path, 200, body.encode(), "utf-8")))
        judgement = await parts.cases.judge(read, None)
        origin = Origin([read.url], body.encode(), "utf-8", state.run.started_at, time.time())
        source = Source(read, judgement, key, key)
        dedupe, notes = (
            PageDedupe(parts.dedupe, source),
            PageNotes(parts.dedupe, source),
        )
        fields = parts.reader.read({"url": read.url, "title": read.title}, origin)
        entry = Entry(source, fields, 0, likeness=likeness_of(fields, read.url))
        await dedupe.decide([entry])
        notes.add(entry)
        entry.outcome = Outcome.ARRIVED
        await dedupe.finish(has_failed=False)
        await notes.save()
    await parts.workers.leave("finished", clean=True)
