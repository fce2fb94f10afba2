"""Telling a notice from a page: it is one content in the place of several distinct ones."""

from collections.abc import Hashable

from cachetools import LRUCache

from canonbot.core.pages import MIN_ADDRESSES, Page

_GROUPS = 20_000


class Notices:
    def __init__(self) -> None:
        self._contents: LRUCache[str, str] = LRUCache(_GROUPS)
        self._replaced: LRUCache[str, dict[Hashable, set[Hashable]]] = LRUCache(_GROUPS)

    def name_content(self, page: Page, group: str) -> None:
        """Groups can share a content: a tiny notice merges only with the target it declares.

        The first name stays, even that of an unread page, since skips are stored under it.
        """
        self._contents.setdefault(group, page.fingerprint)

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
