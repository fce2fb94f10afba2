"""``auto`` beside other ways to tell contents apart, on the hard site.

python -m benchmarks.methods
"""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rensa import RMinHash
from resiliparse.extract.html2text import extract_plain_text
from scrapy.http import HtmlResponse, Response
from trafilatura import extract

from benchmarks.crawling import CANONBOT, TitleSpider, crawl
from benchmarks.processes import in_new_process
from benchmarks.serving import serving
from testsite.scoring import score, score_table
from testsite.sites import hard

_THRESHOLDS = (0.8, 0.9, 0.99)
_SHINGLE = 3


class BodySpider(TitleSpider):
    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        text = response.text if isinstance(response, HtmlResponse) else None
        yield {"url": response.url, "html": text, "body": response.body}


def by_hash(pages: Mapping[str, Any], read: Callable[[str], str | None]) -> dict[str, str]:
    """Each method is helped as canonbot is: empty text never matches, and files match by bytes."""
    return {
        path: (read(page["html"]) or path) if page["html"] else repr(page["body"] or path)
        for path, page in pages.items()
    }


def by_similarity(texts: Mapping[str, str], threshold: float) -> dict[str, str]:
    sketches = {}
    for path, text in texts.items():
        words = text.split()
        starts = range(max(1, len(words) - _SHINGLE + 1))
        sketches[path] = RMinHash(128, 1)
        sketches[path].update([" ".join(words[start : start + _SHINGLE]) for start in starts])
    groups = {path: path for path in texts}
    for a, b in combinations(texts, 2):
        if sketches[a].jaccard(sketches[b]) >= threshold:
            kept, gone = groups[a], groups[b]
            groups = {path: kept if group == gone else group for path, group in groups.items()}
    return groups


def main() -> None:
    truth = {path: content for path, content in hard().truth.items() if "#" not in path}
    with serving(hard) as origin, TemporaryDirectory() as folder:
        settings = {**CANONBOT, "CANONBOT_DROP": False, "CANONBOT_OUTPUT": folder}
        crawled = in_new_process(crawl, BodySpider, [origin + path for path in truth], settings)
        lines = Path(folder, "pages.jsonl").read_text("utf-8").replace(origin, "").splitlines()
    pages = {item["url"].removeprefix(origin): item for item in crawled.items}
    methods = {
        "canonbot auto": {row["url"]: row["group"] for row in map(json.loads, lines)},
        "trafilatura hash": by_hash(pages, extract),
        "resiliparse hash": by_hash(
            pages, lambda html: extract_plain_text(html, main_content=True)
        ),
    }
    visible = by_hash(pages, extract_plain_text)
    methods |= {f"MinHash at {level}": by_similarity(visible, level) for level in _THRESHOLDS}
    print(f"{len(pages)} URLs, {len(set(truth.values()))} contents")
    print(score_table({name: score(groups, truth) for name, groups in methods.items()}))


if __name__ == "__main__":
    main()
