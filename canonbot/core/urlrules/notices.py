"""Telling a notice from a page: it comes back from addresses that the rules keep apart."""

from collections.abc import Collection

from cachetools import LRUCache

from canonbot.core.pages import Page
from canonbot.core.urls import Address

MIN_ADDRESSES = 3

_GROUPS = 20_000

_Shape = tuple[int, tuple[str, ...]]


class Notices:
    def __init__(self) -> None:
        self._contents: LRUCache[str, str] = LRUCache(_GROUPS)
        self._addresses: LRUCache[str, dict[_Shape, set[Address]]] = LRUCache(_GROUPS)

    def name_content(self, page: Page, group: str) -> None:
        """Groups can share a content: a tiny notice merges only with the target it declares."""
        if page.content is not None and not page.unread:
            self._contents.setdefault(group, page.content.digest)

    def content_of(self, group: str) -> str:
        return self._contents.get(group, group)

    def add(self, group: str, form: str, idle: Collection[str]) -> bool:
        """Note the normal form of a page, and say whether that shows its content to be a notice.

        Only addresses of one shape count together, as /a/1, /a/2 and /a/3 do. The parameters in
        ``idle``, which some rule of the site removes, do not tell addresses apart.
        """
        if self.is_notice(group):
            return False
        address = Address.of(form).without(idle)
        shape = (address.path.count("/"), tuple(name for name, _ in address.params))
        shapes = self._addresses.setdefault(self.content_of(group), {})
        shapes.setdefault(shape, set()).add(address)
        return self.is_notice(group)

    def forget(self, group: str) -> None:
        self._addresses.pop(self.content_of(group), None)

    def is_notice(self, group: str) -> bool:
        shapes = self._addresses.get(self.content_of(group), {})
        return any(len(addresses) >= MIN_ADDRESSES for addresses in shapes.values())
