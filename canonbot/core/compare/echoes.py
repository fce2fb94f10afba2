"""Echoes: places where a page repeats the address it was asked for.

Echoes are excused in link targets, fields and data. Text that names the address is content.
"""

import re
from base64 import urlsafe_b64encode
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import unquote, unquote_plus

from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import FIELD, LINK, MEDIA, TEXT
from canonbot.core.content.money import has_digit
from canonbot.core.urls import Address, Param, split

_SELF = "\0self"
_BEFORE = re.compile(r"[\w/.%-]")
_AFTER = re.compile(r"[\w/.%?;-]")
_SESSION = re.compile(r"sess|^;?sid$", re.IGNORECASE)
_QUERY = re.compile(r"query|param", re.IGNORECASE)
_NOT_LETTERS = re.compile(r"[\W_]+")
_MIN_CARRYING_LINKS = 4
_MAX_NOTICE = 120
_MAX_LABEL = 40


class Echoes:
    """The ways in which one page may repeat its own address."""

    def __init__(self, block_list: BlockList) -> None:
        self._block_list = block_list
        self.address = Address.of(block_list.url.partition("#")[0])
        origin, path, query, _ = split(block_list.url)
        path, full = _decoded(path), _decoded(f"{path}?{query}" if query else path)
        self._origin, self._full = origin, full
        self._encoded = urlsafe_b64encode(block_list.url.encode()).decode().rstrip("=")
        self._forms = list(dict.fromkeys((origin + full, full, origin + path, path)))

    def mask(self, block: Block, value: str, *, self_links: bool = True) -> str:
        """The value with the page's own address replaced by a mark."""
        if block.kind == TEXT:
            return value
        if block.kind in (LINK, MEDIA, FIELD):
            value = self._without_session(value)
        text = _decoded(value)
        if self._encoded in text:  # a return address, in base64
            text = re.sub(rf"{self._encoded}(?![\w-])[=,~]*", _SELF, text)
        for form in self._forms:
            if form in text and (block.kind != MEDIA or form.startswith(self._origin)):
                text = _replace_whole(text, form, self_links or block.kind != LINK)
        return text if _SELF in text else value

    @cached_property
    def _session(self) -> list[Param]:
        """The parameters of the address that the page repeats in nearly all its links."""
        links = {b.value for b in self._block_list.blocks if b.kind == LINK and b.value[:1] == "/"}
        own = set(self.address.params)
        carried = Counter(p for link in links if own for p in own & set(Address.of(link).params))
        return [
            param
            for param in self.address.params
            if carried[param] >= 0.9 * len(links)
            and (len(links) >= _MIN_CARRYING_LINKS or _SESSION.search(param[0]))
        ]

    def _without_session(self, value: str) -> str:
        carried = [name for name, token in self._session if f"{name}={token}" in value]
        return str(Address.of(value).without(carried)) if carried else value

    def extra_params(self, other: "Echoes") -> set[Param]:
        """The parameters of this address that the other lacks altogether."""
        names = {name for name, _ in other.address.params}
        return {param for param in self.address.params if param[0] not in names}

    def hands_on(self, link: str, plain_link: str, other: "Echoes") -> bool:
        """Whether a link to this same path is ``plain_link`` plus some extra parameters."""
        a, b = Address.of(link), Address.of(plain_link)
        if not a.path == b.path == self.address.path or not set(b.params) <= set(a.params):
            return False
        return set(a.params) - set(b.params) <= self.extra_params(other)

    def is_returned(self, block: Block, other: "Echoes") -> bool:
        """Whether a field or a datum only repeats the address, or an extra parameter."""
        extra = {unquote_plus(name): unquote_plus(v) for name, v in self.extra_params(other)}
        if block.kind != FIELD:
            name, _, value = block.value.partition(": ")
            return extra.get(name) == value and _QUERY.search(block.place.step) is not None
        value = block.value.partition("=")[2]
        return value in extra.values() or self.mask(block, value) == _SELF

    def is_linked_by(self, blocks: Sequence[Block]) -> bool:
        """Whether another page's blocks are just a link to this one, such as "Print" or "Back"."""
        if not blocks or blocks[0].kind != LINK or blocks[0].place.parent is None:
            return False
        link, *label = blocks
        return (
            _decoded(link.value) == self._full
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


def _decoded(text: str) -> str:
    return unquote(unquote(text)).replace("\\/", "/")


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", unquote(text)).casefold()


def _replace_whole(text: str, address: str, at_start: bool) -> str:
    """Replace the address where it stands whole: ``/doc/1/download`` is no echo of ``/doc/1``."""
    parts: list[str] = []
    done = 0
    start = text.find(address)
    while start >= 0:
        end = start + len(address)
        before, after = text[start - 1 : start] if start else "", text[end : end + 1]
        whole = not _BEFORE.match(before) and not _AFTER.match(after)
        if whole and (start or (at_start and after != "&")):
            parts += (text[done:start], _SELF)
            done = end
        start = text.find(address, end)
    return "".join((*parts, text[done:]))
