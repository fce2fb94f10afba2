"""Telling a notice from a page: it is one content in the place of several distinct ones."""

import re
from collections.abc import Hashable

from cachetools import LRUCache

from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import TEXT
from canonbot.core.content.scripts import JSON
from canonbot.core.digests import digest
from canonbot.core.pages import MIN_ADDRESSES, Page
from canonbot.core.times import is_time
from canonbot.core.tokens import UUID, is_token
from canonbot.core.words import WORD

_GROUPS = 20_000
_MAX_MESSAGE = 300


class Notices:
    def __init__(self) -> None:
        self._contents: LRUCache[str, str] = LRUCache(_GROUPS)
        self._replaced: LRUCache[str, dict[Hashable, set[Hashable]]] = LRUCache(_GROUPS)

    def name_content(self, page: Page, group: str) -> None:
        """Groups can share a content: a tiny notice merges only with the target it declares.

        The first name stays, even that of an unread page, since skips are stored under it.
        """
        self._contents.setdefault(group, page.fingerprint)

    def name_but_for_ids(self, page: Page, blocks: BlockList | None, group: str) -> None:
        """As ``name_content``, but without request ids and the theme round a message."""
        if blocks is not None and page.content is not None:
            values = [block.value for block in _without_theme(blocks) if not block.is_title]
            for script in blocks.scripts:
                if script.kind == JSON:
                    values.append(script.text)
                elif page.content.thin:
                    values.append(WORD.sub(_unless_a_time, UUID.sub("", script.text)))
            self._contents.setdefault(group, digest(WORD.sub(_unless_an_id, "\0".join(values))))
        self.name_content(page, group)

    def content_of(self, group: str) -> str:
        return self._contents.get(group, group)

    def add(self, group: str, kind: Hashable, replaced: Hashable) -> bool:
        """Note what a content stands in place of, and say whether that shows it to be a notice.

        Only things of one ``kind`` count together, as /a/1, /a/2 and /a/3 do.
        """
        if self.is_notice(group):
            return False
        kinds = self._replaced.setdefault(self.content_of(group), {})
        kinds.setdefault(kind, set()).add(replaced)
        return self.is_notice(group)

    def forget(self, group: str) -> None:
        self._replaced.pop(self.content_of(group), None)

    def is_notice(self, group: str) -> bool:
        kinds = self._replaced.get(self.content_of(group), {})
        return any(len(replaced) >= MIN_ADDRESSES for replaced in kinds.values())


def _without_theme(page: BlockList) -> list[Block]:
    """A short message in ``main``, and any price outside it. All of a page with a longer text."""
    if page.heading:  # it may be a renamed product, which differs only outside main
        return page.blocks
    kept = [
        block
        for index, block in enumerate(page.blocks)
        if not page.is_outside_main(block) or page.is_money(index, block)
    ]
    size = sum(len(block.value) for block in kept if block.kind == TEXT)
    return kept if size <= _MAX_MESSAGE else page.blocks


def _unless_a_time(word: re.Match[str]) -> str:
    return "" if is_time(word[0]) else word[0]


def _unless_an_id(word: re.Match[str]) -> str:
    return "" if is_token(word[0]) else word[0]
