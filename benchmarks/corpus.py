"""Pages to measure with: saved ones from a folder, or generated ones."""

import gzip
import json
import random
from pathlib import Path

from testsite.site import html, prose
from testsite.sites.template import article, page


def large_pages(folder: Path | None, count: int = 150) -> list[bytes]:
    if folder is None:
        return [_large(number).encode() for number in range(count)]
    paths = sorted(path for pattern in ("*.html", "*.html.gz") for path in folder.rglob(pattern))
    if not paths:
        raise SystemExit(f"There is no .html or .html.gz file under {folder}.")
    return [gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in paths]


def small_page(number: int, canonical: str | None = None) -> bytes:
    """About 2 KB."""
    more = "".join(f"<p>{prose((number, part), 3)}</p>" for part in range(5))
    onward = "".join(f'<a href="/related/{number + step}">Related</a> ' for step in range(1, 4))
    return page(article(f"Story {number}", more + onward), canonical).encode()


def _large(number: int) -> str:
    """About 200 KB, with as much menu, script and wrapping as a shop or a newspaper has."""
    chance = random.Random(number)

    def cards(count: int, seed: object) -> str:
        return "".join(
            f'<li class="card card--small"><div class="card__body"><a class="card__link" '
            f'href="/item/{chance.randrange(10**6)}" data-track="{chance.getrandbits(128):x}">'
            f"<span>{prose((seed, index), 1)[:30]}</span></a></div></li>\n"
            for index in range(count)
        )

    state = json.dumps([{"id": index, "text": prose((number, index), 2)} for index in range(400)])
    paragraphs = "".join(f"<p>{prose((number, index))}</p>\n" for index in range(25))
    body = (
        f"<header><nav><ul>{cards(250, 'menu')}</ul></nav></header>"
        f'<main><h1>Story {number}</h1><img src="/{number}.jpg">{paragraphs}'
        f"<ul>{cards(100, number)}</ul></main><footer><ul>{cards(80, 'footer')}</ul></footer>"
        f"<script>window.state = {state}</script>"
    )
    style = "".join(f".rule-{index} {{ margin: {index}px auto; }}\n" for index in range(800))
    return html(body, title=f"Story {number}", head=f"<style>{style}</style>")
