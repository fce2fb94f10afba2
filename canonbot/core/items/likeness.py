"""One digest for all the items that are equal but for their address and their request."""

from typing import NamedTuple

from canonbot.core.addresses import spellings_of
from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemFields
from canonbot.core.items.longtext import MIN_LONG_TEXT
from canonbot.core.items.reading import ADDRESS, FACT, NO_FACT, REQUEST

_OF_THE_REQUEST = frozenset((ADDRESS, REQUEST, FACT, NO_FACT))


class Likeness(NamedTuple):
    digest: str = ""
    size: int = 0
    """The characters that the item holds beside its address and its request."""

    @property
    def is_telling(self) -> bool:
        """Two different records may well have one price, but not a whole sentence."""
        return self.size >= MIN_LONG_TEXT


def likeness_of(item: ItemFields, url: str) -> Likeness:
    """``url`` is that of its page."""
    parts, size = [], 0
    for name, digests in item.digests.fields.items():
        texts = item.masked.get(name) or [value.text for value in item.values[name]]
        if digests.masked in _OF_THE_REQUEST or _spells(texts, url):
            continue
        if len(texts) == 1 and texts[0].startswith(f"{url}#"):
            parts.append(f"{name} {texts[0].removeprefix(url)}")
            continue
        parts.append(f"{name} {digests.masked if name in item.masked else digests.exact}")
        size += sum(len(text.strip().strip("\0")) for text in texts)
    return Likeness(digest(item.digests.kind, *sorted(parts)), size)


def _spells(texts: list[str], url: str) -> bool:
    """Whether a field is just the page's address, in a shorter form such as its path."""
    text = texts[0]
    return len(texts) == 1 and len(text) <= len(url) and "/" in text and text in spellings_of(url)
