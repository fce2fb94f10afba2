"""The shape of the package, and the names that programs may rely on."""

import ast
import inspect
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from scrapy.utils.misc import load_object

import canonbot

PACKAGE = Path(canonbot.__file__).parent
TREES = {path: ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}

RELEASED = {
    "canonbot": "Addon CanonbotError Case Chain Page SettingError StoreError Strategy Verdict",
    "canonbot.cli": "main",
    "canonbot.core.strategies": "Auto",
    "canonbot.middlewares": (
        "CanonicalChainMiddleware CanonicalHeaderMiddleware SharedDownloadMiddleware "
        "SkipDownloadMiddleware"
    ),
    "canonbot.pipelines": "DedupePipeline GroupStatsPipeline",
    "canonbot.signals": "results_ready",
    "canonbot.stores": "Store is_redis open_store",
}
RELEASED_ARGUMENTS = {
    "Case": "page chain match ignored scope",
    "Chain": "end steps urls cause redirected",
    "Page": (
        "url key status fetched_at rendered cached for_spider location error skipped_by "
        "declarations declaration target title noindex limit body content encoding xhtml spooled"
    ),
    "Verdict": "group reason",
}


def nodes(kind):
    return [(p, n) for p, tree in TREES.items() for n in ast.walk(tree) if isinstance(n, kind)]


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


@pytest.mark.parametrize("module", RELEASED)
def test_each_released_name_can_be_imported(module):
    assert all(load_object(f"{module}.{name}") is not None for name in RELEASED[module].split())


@pytest.mark.parametrize("name", RELEASED_ARGUMENTS)
def test_released_values_keep_their_arguments_and_attributes(name):
    kind, released = getattr(canonbot, name), RELEASED_ARGUMENTS[name].split()
    assert list(inspect.signature(kind).parameters)[: len(released)] == released
    assert all(hasattr(kind, attribute) for attribute in released)


def test_each_folder_says_what_it_is_for():
    assert all(ast.get_docstring(TREES[path.parent / "__init__.py"]) for path in TREES)


def test_imports_have_no_cycle():
    modules, graph = set(map(module_name, TREES)), {}
    for path, node in nodes(ast.ImportFrom):
        named = (f"{node.module}.{alias.name}" for alias in node.names)
        imported = {name if name in modules else node.module for name in named}
        graph.setdefault(module_name(path), set()).update(imported & modules)
    assert len(list(TopologicalSorter(graph).static_order())) > len(modules) / 2
