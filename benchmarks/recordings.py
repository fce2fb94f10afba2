"""Contents lost and duplicates left on recorded sites, with any one mechanism switched off.

    python -m benchmarks.recordings FOLDER [--only NAME ...] [--seeds N] [--off MECHANISM ...]

FOLDER holds NAME.jsonl.xz and NAME.truth.json for each site. The first has a row for each capture:
``path``, ``status``, ``headers`` as pairs, and ``body``, which is base64 if ``base64`` is true.
A path's captures are served in turn, with the host in place of ``@@HOST@@``. The second maps each
path to the name of its true content, or to null. The hard test site is scored too, as ``hard``.

A MECHANISM is a row of the table of reasons, such as ``controls``; or any function and the value
that it is to return, such as ``core.compare.sessions.sessions_in=[]``.
Each gets a crawl of its own, and a row if a score moves.
"""

import argparse
import ast
import base64
import json
import lzma
import multiprocessing
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from scrapy.http import HtmlResponse, Response

import canonbot.wiring  # noqa: F401 - imported once, before the crawls fork
from benchmarks.crawling import CANONBOT, TitleSpider, crawl
from benchmarks.memory import FROM_MEMORY, FromMemory
from canonbot.core.compare import reasons
from canonbot.reports.text import printable, table
from testsite.site import Answer, Site, Visit
from testsite.sites import hard

_HOST = "127.0.0.1:8000"
_ORIGIN = f"http://{_HOST}"
_MAIN_TEXT = "//main//text()[not(parent::script or parent::style)]"
_BODY_TEXT = _MAIN_TEXT.replace("main", "body")


class Trial(NamedTuple):
    folder: Path
    name: str
    takes_text: bool
    seed: int
    """With 0, the recorded order."""
    off: str = ""
    output: str = ""


class Score(NamedTuple):
    contents: int
    lost: list[str]
    left: list[str]
    extra_requests: int


def _plain(url: str) -> str:
    """Without the host, and without the differences in escaping that a client may introduce."""
    parts = urlsplit(url)
    query = "&".join(map("=".join, parse_qsl(parts.query, keep_blank_values=True)))
    return f"{unquote(parts.path)}?{query}".removesuffix("?")


def _in_turn(captures: list[dict[str, Any]], visit: Visit) -> Answer:
    def filled(text: str) -> str:
        return text.replace("@@HOST@@", _HOST).replace("@@QUOTED-HOST@@", quote(_HOST))

    row = captures[visit.repeat % len(captures)]
    body = base64.b64decode(row["body"]) if row.get("base64") else filled(row["body"])
    headers = [(name, filled(value)) for name, value in row["headers"]]
    return Answer(body, row["status"], headers, content_type="")


def _recorded(folder: Path, name: str) -> Site:
    captures: dict[str, list[dict[str, Any]]] = defaultdict(list)
    with lzma.open(folder / f"{name}.jsonl.xz") as lines:
        for row in map(json.loads, lines):
            captures[_plain(row["path"])].append(row)
    site = Site({path: partial(_in_turn, rows) for path, rows in captures.items()})
    site.linked = [rows[0]["path"] for rows in captures.values()]
    truth = json.loads((folder / f"{name}.truth.json").read_bytes())
    site.truth = {_plain(path): content for path, content in truth.items() if content is not None}
    return site


class UrlSpider(TitleSpider):
    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        yield {"url": response.url}


class TextSpider(TitleSpider):
    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        item = {"url": response.url}
        if isinstance(response, HtmlResponse):
            texts = response.xpath(_MAIN_TEXT).getall() or response.xpath(_BODY_TEXT).getall()
            item["title"] = response.css("title::text").get("")
            item["text"] = " ".join(" ".join(texts).split())
        yield item


def _switch_off(mechanism: str) -> None:
    """A function may also be known to the modules that import it."""
    path, _, value = mechanism.partition("=")
    if not value:
        function = getattr(reasons, path)
        for table_name in ("FACING", "LEFT_OUT"):
            rows = getattr(reasons, table_name)
            setattr(reasons, table_name, [row for row in rows if row[1] is not function])
        return
    holder_path, _, name = f"canonbot.{path}".rpartition(".")
    holder, result = pkgutil.resolve_name(holder_path), ast.literal_eval(value)
    function = getattr(holder, name)
    modules = [module for name, module in sys.modules.items() if name.startswith("canonbot")]
    for one in (holder, *modules):
        if getattr(one, name, None) is function:
            setattr(one, name, lambda *args, **kwargs: result)


def score(trial: Trial) -> Score:
    """Call this once in a process."""
    site = hard() if trial.name == "hard" else _recorded(trial.folder, trial.name)
    if trial.seed:
        site.shuffle(trial.seed)
    FromMemory.answer = lambda url: site.answer(_plain(url), _ORIGIN, {})
    for mechanism in trial.off.split():
        _switch_off(mechanism)
    settings = {**CANONBOT, **FROM_MEMORY}
    settings["CANONBOT_OUTPUT"] = trial.output and f"{trial.output}/{trial.name}"
    urls = [_ORIGIN + path for path in site.linked]
    crawled = crawl(TextSpider if trial.takes_text else UrlSpider, urls, settings)
    delivered: dict[str, list[str]] = defaultdict(list)
    for path in filter(site.truth.get, (_plain(item["url"]) for item in crawled.items)):
        delivered[site.truth[path]].append(path)
    left = [f"{path} beside {first}" for first, *others in delivered.values() for path in others]
    contents = set(site.truth.values())
    lost = sorted(contents - delivered.keys())
    return Score(len(contents), lost, left, crawled.requests - len(site.hits))


def _arguments() -> argparse.Namespace:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER")
    add("--only", nargs="+", metavar="NAME", help="score only these sites")
    add("--text", action="store_true", help="take the title and the text, and not only the URL")
    add("--seeds", type=int, default=0, metavar="N", help="also crawl in N shuffled orders")
    add("--off", nargs="+", default=[], metavar="MECHANISM")
    add("--output", default="", metavar="DIR", help="keep the results, in a folder for each site")
    add("--verbose", action="store_true", help="list the URLs that are left")
    return parser.parse_args()


def main() -> None:
    args = _arguments()
    recorded = sorted(path.name.partition(".")[0] for path in args.folder.glob("*.jsonl.xz"))
    trials = [
        Trial(args.folder, name, args.text, seed, off, args.output)
        for off in ("", *args.off)
        for name in args.only or (*recorded, "hard")
        for seed in range(args.seeds + 1)
    ]
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        scores = dict(zip(trials, pool.map(score, trials, chunksize=1), strict=True))
    rows = [["", "seed", "contents", "lost", "left", "fetched again", "off"]]
    details: list[str] = []
    for trial, found in scores.items():
        figures = (trial.seed, found.contents, len(found.lost), len(found.left))
        usual = scores[trial._replace(off="")]
        if not trial.off or figures[2:] != (len(usual.lost), len(usual.left)):
            rows.append([trial.name, *map(str, (*figures, found.extra_requests)), trial.off])
            details += (f"{trial.name} {trial.seed}: lost {name}" for name in found.lost)
            details += (f"{trial.name}: left {path}" for path in found.left if args.verbose)
    print("\n".join([*table(rows), *map(printable, details)]))


if __name__ == "__main__":
    main()
