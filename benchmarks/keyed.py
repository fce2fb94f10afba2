"""The memory of keyed records over two runs, with no network: ``python -m benchmarks.keyed``."""

import argparse
import asyncio
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import in_new_process, peak_mb
from canonbot.config import Config
from canonbot.core.items.origin import Origin
from canonbot.core.pages import Page
from canonbot.crawling.startup import open_run
from canonbot.ledger.coverage import Coverage
from canonbot.ledger.decision import Item
from canonbot.ledger.delivery import Delivery
from canonbot.ledger.gone import GoneFinder
from canonbot.ledger.notices import NoticeWatch
from canonbot.ledger.sources import CallbackKey, Source
from canonbot.reports.changes import write_changes
from canonbot.stores.records import Outcome
from canonbot.wiring import RunParts

_SITE = "127.0.0.1"
_PER_PAGE = 100


async def _run(config: Config, records: int, day: int) -> None:
    """On the second day, one record of each page has a new price and one is gone."""
    with ExitStack() as cleanup:
        state, folder = open_run(config, "keyed", None, cleanup)
        parts = RunParts(state, config)
        await parts.workers.join()
        await parts.ledger.open()
        key = CallbackKey("parse", {})
        for first in range(0, records, _PER_PAGE):
            url = f"http://{_SITE}/list/{first}"
            page = Page(url, url, 200)
            origin = Origin([url], b"", "", state.run.started_at, time.time())
            delivery = Delivery(parts.ledger_parts, Source(page, None, key, key, "", url))
            for number in range(first + day, first + _PER_PAGE):
                price = number + day * (number == first + 1)
                item = {"sku": f"s{number}", "name": f"Product {number}", "price": price}
                fields = parts.reader.read(item, origin)
                await delivery.decide(Item(fields, page, {"sku": item["sku"]}))
            await delivery.finish(has_failed=False, any_arrived=True)
            await state.outcomes.put(url, Outcome(url, url, 200, items=_PER_PAGE - day))
        coverage, notices = Coverage(state), NoticeWatch(state, parts.investigator, parts.workers)
        await coverage.survey()
        await GoneFinder(parts.ledger, coverage, parts.investigator, notices, {}).settle()
        await coverage.remember(is_whole_run=True)
        assert folder is not None
        await write_changes(state, folder)
        await parts.ledger.close()
        await parts.workers.leave("finished", clean=True)


def measure(records: int) -> tuple[float, int]:
    """The memory added in MB, and the rows of changes on the second day."""
    before = peak_mb()
    with TemporaryDirectory() as folder:
        config = Config(item_key=("sku",), only_new=True, state=f"{folder}/state", output=folder)
        for day in (0, 1):
            asyncio.run(_run(config, records, day))
        with Path(folder, "changes.jsonl").open("rb") as changes:
            return peak_mb() - before, sum(1 for _ in changes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    most = parser.parse_args().records
    for records in (most // 10, most):
        added, changes = in_new_process(measure, records)
        print(f"{records:>10,} records: {added:.0f} MB added, {changes:,} changes", flush=True)


if __name__ == "__main__":
    main()
