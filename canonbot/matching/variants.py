"""Addresses that are one parameter apart, and the parameters that prove to be idle.

A parameter is idle if adding it left the page as it was for two other contents, and changed what a
page shows for none. Then it is an echo wherever a page hands it on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cachetools import LRUCache

from canonbot.core.addresses import decoded
from canonbot.core.compare.pagediff import Facing, PageDiff, any_is_telling
from canonbot.core.content.elements import LINK
from canonbot.core.noise.refetch_policy import is_clock
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.urls import Address
from canonbot.matching.candidates import resemble
from canonbot.matching.repository import PageRepository, page_id

_MIN_CONTENTS = 2
_MAX_PARAMS = 6
_MAX_UNREAD = 50
_MAX_REMEMBERED = 5_000


class Addition(NamedTuple):
    """One parameter, added to an address."""

    name: str
    kind: str
    """The site, the parameter with its value, and the names of the others."""
    without: str
    added: str
    """The ids of the two pages."""


@dataclass(slots=True)
class _Evidence:
    unread: list[Addition] = field(default_factory=list)
    equal: dict[str, str] = field(default_factory=dict)
    """For each content that it left as it was: the id of a page."""
    is_refuted: bool = False


class Variants:
    """What it learns lasts as long as the process. Pages are compared only when that is asked."""

    def __init__(self, pages: PageRepository) -> None:
        self._pages = pages
        self._additions: LRUCache[str, list[Addition]] = LRUCache(_MAX_REMEMBERED)
        self._evidence: LRUCache[str, _Evidence] = LRUCache(_MAX_REMEMBERED)

    def note(self, page: Page) -> None:
        for addition in _additions_in(page):
            others = self._additions.setdefault(addition.without, [])
            if addition not in others:
                others[:] = [*others, addition][-_MAX_PARAMS:]
                unread = self._evidence.setdefault(addition.kind, _Evidence()).unread
                unread[:] = [*unread, addition][-_MAX_UNREAD:]

    async def of(self, page: Page) -> list[tuple[Page, Addition]]:
        """The pages that are one parameter away, and resemble it."""
        longer = self._additions.get(page_id(page.key, page.rendered), ())
        found = []
        for addition in (*_additions_in(page), *longer):
            other = await self._pages.stored(
                addition.added if addition in longer else addition.without
            )
            if other and not other.unread and resemble(page, other):
                found.append((other, addition))
        return found

    async def is_idle(self, addition: Addition, noise: list[NoiseRule]) -> bool:
        evidence = self._evidence.get(addition.kind, _Evidence())
        if len(evidence.unread) + len(evidence.equal) < _MIN_CONTENTS:
            return False
        waiting, evidence.unread = evidence.unread, []
        for other in waiting:
            if not evidence.is_refuted and not await self._read(other, evidence, noise):
                evidence.unread.append(other)
        others = set(evidence.equal.values()) - {addition.added}
        return not evidence.is_refuted and len(others) >= _MIN_CONTENTS

    async def _read(self, addition: Addition, evidence: _Evidence, noise: list[NoiseRule]) -> bool:
        """False if one of its two pages has yet to come."""
        added, without = [await self._pages.stored(i) for i in (addition.added, addition.without)]
        if added is None or without is None:
            return False
        is_equal = added.body == without.body
        if not is_equal:
            this, other = await self._pages.block_list(added), await self._pages.block_list(without)
            if this is None or other is None:
                evidence.is_refuted |= added.ok and without.ok
                return True
            diff = PageDiff(this, other, noise, idle=(addition.name,))
            left = [pair for pair in diff.blocks() if not is_clock(*pair)]
            evidence.is_refuted |= any_is_telling(pair for pair in left if not _is_a_link(pair))
            is_equal = not left
        if is_equal and without.comparable and len(evidence.equal) <= _MIN_CONTENTS:
            evidence.equal.setdefault(without.body, addition.added)
        return True


def _is_a_link(pair: Facing) -> bool:
    return all(block and block.kind == LINK for block in pair)


def _additions_in(page: Page) -> Iterator[Addition]:
    address, added = Address.of(page.key), page_id(page.key, page.rendered)
    for name, value in address.params[:_MAX_PARAMS]:
        shorter = address.without([name])
        kind = f"{page.site} {name}={value} {list(dict(shorter.params))}"
        without = page_id(str(shorter), page.rendered)
        yield Addition(decoded(name).removeprefix(";"), kind, without, added)
