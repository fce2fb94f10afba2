"""Where a page's links and forms lead. It is all by which a content depends on the page's URL."""

import re

from canonbot.core.urls import Address, is_web, resolve, split, url_key

_NEED_NO_BASE = ("/", "#", "http://", "https://", "javascript:", "data:", "mailto:", "tel:")
_IN_THIS_FOLDER = re.compile(r"\w[\w-]*(?:[./][\w-]+)*/?(?:\?[\w=&%.,+-]+)?", re.ASCII)


class Locator:
    def __init__(self, url: str, base_href: str = "") -> None:
        self._url = url
        self._base_href = base_href
        self._origin = split(url)[0]
        self._root = f"{self._origin}/"
        base = base_href and resolve(url, base_href)
        self.base = base if base and is_web(base) else url
        self._relative: dict[str, str] = {}
        self._actions: dict[str, str] = {}

    def holds_at(self, url: str) -> bool:
        """Whether every answer so far would be the same for a page at another URL.

        >>> locator = Locator("http://h/a/1")
        >>> locator.locate("2"), locator.holds_at("http://h/a/1?x"), locator.holds_at("http://h/1")
        ('/a/2', True, False)
        """
        other = Locator(url, self._base_href)
        return (
            self._origin == other._origin
            and all(other._resolve(written) == found for written, found in self._relative.items())
            and all(other.action(written) == found for written, found in self._actions.items())
        )

    @property
    def weight(self) -> int:
        """Roughly its memory, with that of a page's fingerprint, in units of 200 bytes."""
        texts = (*self._relative, *self._actions)
        return 10 + len(texts) + sum(map(len, texts)) // 100

    def locate(self, reference: str) -> str:
        """Where a link leads, less the page's own origin. The common forms need no URL parser."""
        reference = reference.strip()
        if reference and not reference.startswith(_NEED_NO_BASE):
            if _IN_THIS_FOLDER.fullmatch(reference):
                reference = self._resolve("./") + reference
            else:
                reference = self._resolve(reference)
        if reference.startswith(self._root):
            return reference[len(self._origin) :]
        return reference

    def action(self, written: str) -> str:
        """A form's action. If it is the page's path or its start: the parameters that it adds."""
        target = Address.of(url_key(resolve(self.base, written) or written))
        own, found = Address.of(self._url), written
        if written and f"{own.path}/".startswith(f"{target.path.rstrip('/')}/"):
            found = "&".join("=".join(param) for param in target.params if param not in own.params)
        self._actions[written] = found
        return found

    def _resolve(self, reference: str) -> str:
        if reference not in self._relative:
            self._relative[reference] = resolve(self.base, reference) or reference
        return self._relative[reference]
