"""The shape of the package, and the names that programs may rely on."""

import ast
import json
import os
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from scrapy.utils.misc import load_object

import canonbot
from testsite.sites import clean

PACKAGE = Path(canonbot.__file__).parent
TREES = {path: ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}

DOCUMENTED = {
    "canonbot": "Addon Case Verdict",
    "canonbot.core.strategies": "Auto",
    "canonbot.extras.history": "HistoryMiddleware",
    "canonbot.extras.revalidation": "RevalidationMiddleware",
    "canonbot.extras.skipping": "SkipDownloadMiddleware",
    "canonbot.middlewares": (
        "CallbackWatchMiddleware CanonicalChainMiddleware CanonicalHeaderMiddleware "
        "SharedDownloadMiddleware SkipDownloadMiddleware"
    ),
    "canonbot.pipelines": "DedupePipeline GroupStatsPipeline",
    "canonbot.signals": "record_changed results_ready",
}
CORE = """
addon components config core crawling dedupe errors matching middlewares output pipelines reports
signals stores wiring
"""
CRAWL = """
import json, sys
from scrapy.crawler import AsyncCrawlerProcess
from tests.harness import SETTINGS, Follower

process = AsyncCrawlerProcess(SETTINGS | json.loads(sys.argv[2]))
process.crawl(Follower, origin=sys.argv[1])
process.start()
print(*(name for name in sys.modules if name.startswith("canonbot.")))
"""


def nodes(kind):
    return [(p, n) for p, tree in TREES.items() for n in ast.walk(tree) if isinstance(n, kind)]


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


@pytest.mark.parametrize("module", DOCUMENTED)
def test_each_documented_name_can_be_imported(module):
    assert all(load_object(f"{module}.{name}") is not None for name in DOCUMENTED[module].split())


@pytest.mark.parametrize(
    ("settings", "extras"),
    [
        ({}, set()),
        ({"CANONBOT_STATE": "state"}, {"history", "notices"}),
        ({"CANONBOT_SKIP_DOWNLOADS": True}, {"skipping", "notices", "storedrequests"}),
    ],
)
def test_a_crawl_imports_the_core_and_the_extras_that_are_on(web, tmp_path, settings, extras):
    command = [sys.executable, "-c", CRAWL, web.serve(clean()).origin, json.dumps(settings)]
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent)}
    crawl = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
    names = [name.split(".")[1:] for name in crawl.stdout.decode().split()]
    assert {name[0] for name in names if name[0] != "extras"} == set(CORE.split())
    assert not {"batching", "housekeeping", "redis"} & {n[-1] for n in names if n[0] == "stores"}
    assert {name[1] for name in names if name[0] == "extras" and name[1:]} == extras
    unused = {"browsers", "rulesfile"} | (
        set() if "CANONBOT_STATE" in settings else {"exports", "idle"}
    )
    assert unused.isdisjoint(name[-1] for name in names if name[0] == "crawling")


def test_each_folder_says_what_it_is_for():
    assert all(ast.get_docstring(TREES[path.parent / "__init__.py"]) for path in TREES)


def test_imports_have_no_cycle():
    modules, graph = set(map(module_name, TREES)), {}
    for path, node in nodes(ast.ImportFrom):
        named = (f"{node.module}.{alias.name}" for alias in node.names)
        imported = {name if name in modules else node.module for name in named}
        graph.setdefault(module_name(path), set()).update(imported & modules)
    assert len(list(TopologicalSorter(graph).static_order())) > len(modules) / 2
