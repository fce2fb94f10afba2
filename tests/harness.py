"""Real crawls against loopback servers: in this process's reactor thread, or in a subprocess."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from itemadapter import ItemAdapter
from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse
from twisted.internet import asyncioreactor
from twisted.internet.threads import blockingCallFromThread

from testsite.server import Server
from testsite.site import Site

ROOT = Path(__file__).parent.parent
SETTINGS = {
    "ADDONS": {"canonbot.Addon": 100},
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "CLOSESPIDER_TIMEOUT": 120,
    "FEED_MODE": "append",
}
IN_ORDER = {"CONCURRENT_REQUESTS": 1, "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue"}
BREADTH_FIRST = {"SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue", "DEPTH_PRIORITY": 1}


@cache
def _reactor():
    loop = asyncio.new_event_loop()
    asyncioreactor.install(loop)
    from twisted.internet import reactor

    def run():
        asyncio.set_event_loop(loop)
        reactor.run(installSignalHandlers=False)

    threading.Thread(target=run, daemon=True).start()
    return reactor


def in_reactor(function, *args, **kwargs):
    return blockingCallFromThread(_reactor(), function, *args, **kwargs)


class Follower(Spider):
    """Yields an item for each page but the index, and follows links on the same server."""

    name = "follower"
    paths = ("/",)
    origin = ""

    async def start(self):
        for path in self.paths:
            yield Request(self.origin + path)

    def parse(self, response, **kwargs):
        if response.url != f"{self.origin}/":
            yield from self.items(response)
        if isinstance(response, HtmlResponse):
            for href in response.css("a::attr(href)").getall():
                if href.startswith(("/", "https://127.0.0.1")):
                    yield self.follow(response, href)

    def items(self, response):
        yield {"url": response.url}

    def follow(self, response, href):
        return response.follow(href)


@dataclass
class Result:
    site: Site
    folder: Path
    items: list
    stats: dict

    def _lines(self, name):
        text = (self.folder / name).read_text("utf-8").replace(self.site.origin, "")
        return [json.loads(line) for line in text.split("\n") if line]

    @cached_property
    def pages(self):
        return {row["url"]: row for row in self._lines("pages.jsonl")}

    @cached_property
    def groups(self):
        return self._lines("groups.jsonl")

    @cached_property
    def dropped(self):
        return [row for path in self.folder.glob("dropped/*") for row in self._lines(path)]

    @cached_property
    def summary(self):
        return json.loads((self.folder / "stats.json").read_text("utf-8"))

    @cached_property
    def rules(self):
        return json.loads((self.folder / "rules.json").read_text("utf-8"))["rules"]

    @property
    def paths(self):
        """Where each delivered item came from."""
        return sorted(ItemAdapter(i)["url"].removeprefix(self.site.origin) for i in self.items)

    @property
    def contents(self):
        return sorted(self.site.truth[path] for path in self.paths if path in self.site.truth)

    @property
    def requests(self):
        return sum(self.site.hits.values())


def every_content(site):
    return sorted(set(site.truth.values()))


class Harness:
    def __init__(self, folder):
        self.folder = folder
        self.expects_errors = False
        self._servers = []
        self._crawls = 0

    def serve(self, site, **options):
        if not site.origin:
            self._servers.append(in_reactor(Server, site, **options))
        return site

    def replace(self, old, new):
        """Serve ``new`` at the address of ``old``."""
        server = next(server for server in self._servers if server.origin == old.origin)
        self._servers.remove(server)
        in_reactor(server.stop)
        return self.serve(new, port=int(old.origin.rpartition(":")[2]))

    def crawl(self, site, spider=Follower, paths=("/",), on_item=None, **settings):
        self.serve(site)
        self._crawls += 1
        settings.setdefault("CANONBOT_OUTPUT", str(self.folder / f"out-{self._crawls}"))
        items, crawlers = [], []

        def collect(item):
            items.append(item)
            if on_item is not None:
                on_item(len(items), crawlers[0])

        def run():
            crawlers.append(Crawler(spider, {**SETTINGS, **settings}))
            crawlers[0].signals.connect(collect, signals.item_scraped)
            return crawlers[0].crawl(origin=site.origin, paths=paths)

        in_reactor(run)
        stats = crawlers[0].stats.get_stats()
        assert stats["finish_reason"] != "closespider_timeout"
        return Result(site, Path(settings["CANONBOT_OUTPUT"]), items, stats)

    def close(self):
        for server in self._servers:
            in_reactor(server.stop)


def options(**settings):
    return [part for name, value in settings.items() for part in ("-s", f"{name}={value}")]


def start(module, *args, cwd=ROOT, **kwargs):
    """Start ``python -m module`` with this checkout importable."""
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, args)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "utf-8"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        **kwargs,
    )


def finish(process):
    try:
        out, err = process.communicate(timeout=180)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(module, *args, **kwargs):
    return finish(start(module, *args, **kwargs))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RedisServer:
    def __init__(self, folder, *options):
        folder.mkdir()
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port)]
        self._command += ["--dir", str(folder), "--save", "", *options]
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(self._listens)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self._process.terminate()
        self._process.wait()
