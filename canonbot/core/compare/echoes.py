"""Echoes: places where a page repeats the address it was asked for, or the visitor's session.

Echoes are excused in link targets, fields and data. Text that names the address is content.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import unquote

from canonbot.core.addresses import SELF, decoded, marked
from canonbot.core.compare.pagination import turn_of_page
from canonbot.core.compare.sessions import params_of, sessions_in, without_sessions
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import LINK, MEDIA, TEXT
from canonbot.core.urls import Address, Param
from canonbot.core.words import has_digit, letters_of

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

    def mask(self, block: Block, value: str) -> str:
        """The value without any session id, and with a mark for the page's own address."""
        if block.kind == TEXT:
            return value
        value = self.without_session(value)
        if block.kind == MEDIA and decoded(value).startswith(self.path):
            return value  # what a page embeds from its own address is its content
        if self.address.path in value and (block.kind == LINK or block.datum is not None):
            key, _, url = value.rpartition(" ")
            turn = turn_of_page(Address.of(url), self._bare_address)
            if turn is not None:
                return f"{key} part {turn} of {SELF}".lstrip()
        return marked(value, self._bare_url, self.without_session)

    @cached_property
    def _bare_address(self) -> Address:
        return Address.of(self._bare_url)

    @cached_property
    def _bare_url(self) -> str:
        return self.without_session(self._url)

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
        return self.mask(block, value) == SELF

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


def _letters(text: str) -> str:
    return letters_of(unquote(text)).casefold()
