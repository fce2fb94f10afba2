"""The ``Link`` header, by RFC 8288. Parsing takes linear time and never raises."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TARGET = re.compile(r"[\s,]*<([^<>]*)>")
_PARAM = re.compile(
    r'\s*;\s*([^\s=;,]*)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"?|([^;,]*)))?',
    re.DOTALL,
)
_REST_OF_VALUE = re.compile(r'(?:"(?:[^"\\]|\\.)*"?|[^,"])*,?', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


class Link(NamedTuple):
    target: str
    params: dict[str, str]

    @property
    def relations(self) -> list[str]:
        return self.params.get("rel", "").lower().split()


def parse_links(header: str) -> Iterator[Link]:
    """Yield each link of one header. A malformed value does not hide the ones after it.

    >>> list(parse_links('broken, </a,b>; REL="canonical"'))
    [Link(target='/a,b', params={'rel': 'canonical'})]
    """
    position = 0
    while position < len(header):
        target = _TARGET.match(header, position)
        if target:
            params, position = _parse_params(header, target.end())
            yield Link(target[1].strip(), params)
        else:
            position = len(header) - len(header[position:].lstrip(", \t\r\n"))
        rest = _REST_OF_VALUE.match(header, position)
        assert rest  # it matches the empty string
        position = rest.end()


def _parse_params(header: str, position: int) -> tuple[dict[str, str], int]:
    params: dict[str, str] = {}
    while found := _PARAM.match(header, position):
        name, quoted, bare = found.groups()
        value = (bare or "").strip() if quoted is None else _ESCAPE.sub(r"\1", quoted)
        params.setdefault(name.lower(), value)  # section 3.3: only the first rel counts
        position = found.end()
    return params, position
