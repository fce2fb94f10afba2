"""Echoes: places where a page repeats the address it was asked for, or the visitor's session.

Echoes are excused in link targets, fields and data. Text that names the address is content.
"""

import re
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import unquote

from canonbot.core.compare.sessions import params_of, sessions_in, without_sessions
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import LINK, MEDIA, TEXT
from canonbot.core.content.money import has_digit
from canonbot.core.urls import Address, Param

_SELF = "\0self"
_BEFORE = re.compile(r"[\w/.%-]")
_AFTER = re.compile(r"[\w/.%?;-]")
# ``decoded`` has made a space of each plus sign. Some sites pad with commas or tildes.
_BASE64 = r"[A-Za-z0-9 /_-]*[=,~]{0,2}"
_TO_PLAIN_BASE64 = str.maketrans(" -_", "++/")
_NOT_LETTERS = re.compile(r"[\W_]+")
_MAX_ESCAPINGS = 4
_MAX_PARAMS = 50
_MAX_NOTICE = 120
_MAX_LABEL = 40


class Echoes:
    """The ways in which one page may repeat its own address."""

    def __init__(self, url: str, page: BlockList | None = None) -> None:
        self._page = page or BlockList(url)
        self._url = url.partition("#")[0]
        self.address = Address.of(self._url)
        self.path = decoded(self.address.path)
        self.params = [(decoded(name), decoded(value)) for name, value in self.address.params]
        self.segments = [segment for segment in self.path.split("/") if segment]

    def mask(self, block: Block, value: str, *, self_links: bool = True) -> str:
        """The value without any session id, and with a mark for the page's own address.

        >>> link, echoes = Block(LINK, "", None), Echoes("http://h/p?a=1&b=x+y")
        >>> echoes.mask(link, "/share?u=http://h/p%3Fb%3Dx%2520y%26a%3D1")
        '/share?u=\\x00self'
        """
        if block.kind == TEXT:
            return value
        value = self.without_session(value)
        text = decoded(value)
        for start in self._base64_starts:
            if start in text:
                text = re.sub(rf"{re.escape(start)}{_BASE64}", self._without_encoded_address, text)
        if self.path in text:
            for start in (self.address.origin + self.path, self.path)[: 2 - (block.kind == MEDIA)]:
                text = self._replace_whole(text, start, self_links or block.kind != LINK)
        return text if _SELF in text else value

    @cached_property
    def _base64_starts(self) -> list[str]:
        """How the address starts in base64, with its origin and without."""
        starts = (text.encode()[:3] for text in (self._url, self.address.path))
        return [b64encode(start).decode() for start in starts if len(start) == 3]

    def _without_encoded_address(self, found: re.Match[str]) -> str:
        """A slash or a space may be a digit of the base64, or may end it."""
        run = found[0]
        for encoded in (run, run.partition("/")[0], run.partition(" ")[0]):
            digits = encoded.rstrip("=,~").translate(_TO_PLAIN_BASE64)
            if len(digits) % 4 == 1:
                continue
            text = decoded(b64decode(f"{digits}==").decode(errors="replace"))
            paths = (self.address.origin + self.path, self.path)
            if any(
                self._replace_whole(self.without_session(text), path, True) == _SELF
                for path in paths
            ):
                return _SELF + run[len(encoded) :]
        return run

    def _replace_whole(self, text: str, path: str, at_start: bool) -> str:
        """Only where the address stands whole: ``/doc/1/download`` is no echo of ``/doc/1``."""
        parts: list[str] = []
        done = 0
        start = text.find(path)
        while start >= 0:
            end = self._end_of_query(text, start + len(path))
            before, after = text[start - 1 : start] if start else "", text[end : end + 1]
            whole = not _BEFORE.match(before) and not _AFTER.match(after)
            if whole and (start or (at_start and after != "&")):
                parts += (text[done:start], _SELF)
                done = end
            start = text.find(path, end)
        return "".join((*parts, text[done:]))

    def _end_of_query(self, text: str, start: int) -> int:
        """Where the page's own parameters end, if all follow in some order; else ``start``."""
        end, left = start, list(self._spelled_params)
        while left and text[end : end + 1] in ("?", "&", ";"):
            found = next((p for p in left for s in p if text.startswith(s, end + 1)), None)
            if found is None:
                break
            left.remove(found)
            end += 1 + next(len(s) for s in found if text.startswith(s, end + 1))
        return start if left else end

    @cached_property
    def _spelled_params(self) -> list[tuple[str, ...]]:
        """The longest first, so that ``a=1`` is not found in ``a=12``."""
        bare = Address.of(self.without_session(self._url)).params[:_MAX_PARAMS]
        pairs = [(decoded(name).removeprefix(";"), decoded(value)) for name, value in bare]
        spelled = [(f"{name}={value}", *[name] * (not value)) for name, value in pairs]
        return sorted(spelled, key=lambda spellings: -len(spellings[0]))

    @cached_property
    def _carried_to_pages(self) -> Counter[Param]:
        downloads = {b.value for b in self._page.blocks if b.is_download}
        return params_of(self._page.own_links - downloads)

    def links_to_pages_with(self, param: Param) -> int:
        """How many different links to pages of the site carry a parameter of the address."""
        return self._carried_to_pages[self.address.params[self.params.index(param)]]

    @cached_property
    def _sessions(self) -> list[str]:
        return sessions_in(self._page)

    def has_session(self, name: str) -> bool:
        return any(session.startswith(f"{name.removeprefix(';')}=") for session in self._sessions)

    def without_session(self, value: str) -> str:
        return without_sessions(value, self._sessions) if "=" in value else value

    def is_returned(self, field: Block, handed_on: set[Param]) -> bool:
        """Whether a hidden field repeats the address, or a parameter of it that is an echo."""
        value = field.value.partition("=")[2]
        echoes = {v for _, v in handed_on.intersection(self.params)}
        return decoded(value) in echoes or self.is_address(field, value)

    def is_address(self, block: Block, value: str) -> bool:
        return self.mask(block, value) == _SELF

    def is_linked_by(self, blocks: Sequence[Block]) -> bool:
        """Whether another page's blocks are just a link to this one, such as "Print" or "Back"."""
        if not blocks or blocks[0].kind != LINK or blocks[0].place.parent is None:
            return False
        link, *label = blocks
        target = Address.of(decoded(link.value))
        return (
            (target.origin, target.path, target.route) == ("", self.path, "")
            and sorted(target.params) == sorted(self.params)
            and len(blocks) == link.place.end - link.place.start
            and sum(len(block.value) for block in label if block.kind == TEXT) <= _MAX_LABEL
            and not any(block.kind == TEXT and has_digit(block.value) for block in label)
        )

    def is_redirect_notice(self, blocks: Sequence[Block]) -> bool:
        """Whether these blocks are a short note that links to the address asked for."""
        texts = [block.value for block in blocks if block.kind == TEXT]
        if sum(map(len, texts)) > _MAX_NOTICE or any(b.kind not in (TEXT, LINK) for b in blocks):
            return False
        name = _letters(self.address.path.rstrip("/").rpartition("/")[2])
        named = bool(name) and any(_letters(text) == name for text in texts)
        return any(
            Address.of(block.value).path == self.address.path
            or (named and name in _letters(block.value))
            for block in blocks
            if block.kind == LINK
        )


def decoded(text: str) -> str:
    """One spelling for an address, however it was escaped."""
    for _ in range(_MAX_ESCAPINGS):
        text = unquote(text)
    return text.replace("\\/", "/").replace("&amp;", "&").replace("+", " ")


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", unquote(text)).casefold()
