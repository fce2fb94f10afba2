"""A site as a table of addresses, each with an answer and a name for its true content."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any


@dataclass
class Answer:
    body: str | bytes = ""
    status: int = 200
    headers: Sequence[tuple[str, str]] = ()
    content_type: str = "text/html; charset=utf-8"
    delay: float = 0.0
    raw: Callable[[Any], None] | None = None
    """Given the transport in place of a proper reply, to misbehave with."""

    @property
    def payload(self) -> bytes:
        return self.body.encode() if isinstance(self.body, str) else self.body


@dataclass
class Visit:
    path: str
    origin: str
    number: int
    """How many requests the whole site has had, this one included."""
    repeat: int
    """How many this address had before."""
    headers: dict[str, str]
    seed: int

    def chance(self) -> random.Random:
        """Random numbers fixed by the site's seed and this visit, in any order of requests."""
        return random.Random(f"{self.seed} {self.path} {self.repeat}")


Handler = Callable[[Visit], str | Answer]


@dataclass
class Site:
    """``/`` links to every address that was added as linked, unless the site has its own."""

    routes: dict[str, Handler] = field(default_factory=dict)
    truth: dict[str, str] = field(default_factory=dict)
    """The true content of each address that is scored. Only the scorer looks."""
    linked: list[str] = field(default_factory=list)
    fallback: Handler | None = None
    hits: Counter[str] = field(default_factory=Counter)
    latency: float = 0.0
    needs_tls: bool = False
    secure_origin: str = ""
    """Set by the server, if the site needs it."""
    origin: str = ""
    seed: int = 0
    """Fixes the random noise on its pages. Clocks still show the real time."""
    _requests: int = 0

    def add(
        self, path: str, page: str | Answer | Handler, content: str = "", linked: bool = True
    ) -> None:
        self.routes[path] = page if callable(page) else lambda _: page
        if content:
            self.truth[path] = content
        if linked:
            self.linked.append(path)

    def shuffle(self, seed: int) -> "Site":
        self.seed = seed
        random.Random(seed).shuffle(self.linked)
        return self

    def answer(self, path: str, origin: str, headers: dict[str, str]) -> Answer:
        self._requests += 1
        visit = Visit(path, origin, self._requests, self.hits[path], headers, self.seed)
        self.hits[path] += 1
        handler = self.routes.get(path) or (self._index if path == "/" else self.fallback)
        answer = handler(visit) if handler else Answer(html("<h1>Not found</h1>"), 404)
        return Answer(answer) if isinstance(answer, str) else answer

    def _index(self, visit: Visit) -> str:
        return html(f"<h1>Every address</h1>{links(self.linked)}", title="Index")


def html(body: str, canonical: str | None = None, title: str = "", head: str = "") -> str:
    declaration = "" if canonical is None else f'<link rel="canonical" href="{escape(canonical)}">'
    return (
        f"<!doctype html>\n<html><head><title>{title}</title>{declaration}{head}</head>\n"
        f"<body>{body}</body></html>"
    )


def links(paths: Iterable[str]) -> str:
    items = (f'<li><a href="{escape(path)}">{escape(path)}</a></li>' for path in paths)
    return f"<ul>{''.join(items)}</ul>"


def redirect(location: str, status: int = 301) -> Answer:
    return Answer(status=status, headers=[("Location", location)])


_WORDS = (
    "amber anchor barley basket beacon birch brass canvas cedar chalk clover cobalt copper cotton "
    "dune ember fennel ferry flint garnet harvest hazel heron indigo ivory juniper kettle lantern "
    "linen maple meadow mill nutmeg oak orchard pebble pewter quarry reed saffron slate thistle "
    "timber velvet walnut willow and by for from in near of over the under with"
)


def prose(seed: object, sentences: int = 4) -> str:
    """Text that is always the same for one seed, and different for every other."""
    chance, words = random.Random(str(seed)), _WORDS.split()
    return " ".join(
        f"{' '.join(chance.choices(words, k=12)).capitalize()}." for _ in range(sentences)
    )
