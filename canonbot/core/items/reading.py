"""Reading an item beside its own response, for the values that are not data.

Each field gets a ``masked`` digest, in which such values are replaced by marks. Two masked digests
agree only if the reason held for both items, each against its own request.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cachetools import LRUCache

from canonbot.core.addresses import HASHES, hash_of, spellings_of
from canonbot.core.digests import digest
from canonbot.core.items.clocks import without_clocks
from canonbot.core.items.fields import (
    MIN_LONG_TEXT,
    Field,
    FieldChoice,
    FieldDigests,
    ItemDigests,
    ItemFields,
    encoded,
    exact_digest,
    flatten,
    text_digest,
)
from canonbot.core.items.origin import Origin
from canonbot.core.tokens import HEX, LONG_TOKEN, RANDOM_UUID, UUID, is_hex_id

# These stand in place of a masked digest, for a field that is wholly of one kind. They are stored.
ADDRESS = 1
REQUEST = 2
TOKEN = 4
"""A hexadecimal string that is not from the reply. It may be a hash of something that is."""
PAGE = 5
"""The whole reply, or its size or hash."""
FACT = 6
"""The depth or the referer."""
NO_FACT = 7
"""The request had no referer. Two such values that differ are data."""
UNKNOWN = 8
"""It was stored with no mark. Its ``text`` digest has a mark for each clock and id."""

_MAX_MASKED_LENGTH = 300
_MIN_MEASURED_LENGTH = 200
_IDS_REMEMBERED = 20_000
_MAX_ID_FIELDS = 1_000


@dataclass
class IdFields:
    """What earlier items have shown of the fields that hold ids."""

    from_site: set[str] = field(default_factory=set)
    """A value was found in a reply or in carried data, or was seen twice."""
    hashes: set[str] = field(default_factory=set)
    """One MD5 digest in 64 looks like a random UUID. The other 63 show what the field holds."""


class ItemReader:
    """Reads the items of a run, and learns from them which fields hold the site's own ids."""

    def __init__(self, choice: FieldChoice, clock: Callable[[], float]) -> None:
        self._choice = choice
        self._clock = clock
        self.id_fields = IdFields()
        self._seen: LRUCache[tuple[str, str], bool] = LRUCache(_IDS_REMEMBERED)

    def read(self, item: object, origin: Origin) -> ItemFields:
        known, fields = self.id_fields, self.reread(item, origin)
        if len(known.from_site) + len(known.hashes) > _MAX_ID_FIELDS:
            return fields
        known.from_site.update(fields.site_ids)
        for name, ids in fields.made_ids.items():
            for one in set(ids):
                if (name, one) in self._seen:
                    known.from_site.add(name)
                if not RANDOM_UUID.fullmatch(one):
                    known.hashes.add(name)
                self._seen[name, one] = True
        return fields if known.from_site.isdisjoint(fields.made_ids) else self.reread(item, origin)

    def reread(self, item: object, origin: Origin) -> ItemFields:
        """Without noting its ids, which would then seem to have come twice."""
        return read_item(item, self._choice, origin, self.id_fields, self._clock())


def read_item(
    item: object, choice: FieldChoice, origin: Origin, known: IdFields, now: float
) -> ItemFields:
    fields = {name: found for name, found in flatten(item).items() if choice.includes(name)}
    read = ItemFields(fields, ItemDigests(type(item).__name__, {}))
    # Beside the address after a redirect, the one before it is data.
    has_own_url = any(found[0].text == origin.urls[0] for found in fields.values())
    addresses = origin.urls[:1] if has_own_url else origin.urls
    for name, found in fields.items():
        texts = found.texts
        exact = masked = exact_digest(found, texts)
        if choice.excuses(name):
            masked = _mark(name, fields, origin, addresses)
            masked = masked or _mask(read, name, origin, known, now) or exact
        read.digests.fields[name] = FieldDigests(exact, text_digest(texts), masked)
    return read


def _mark(name: str, item: Mapping[str, Field], origin: Origin, addresses: Sequence[str]) -> int:
    """The mark for a field that is wholly the address, the request or the page; else 0."""
    text, texts = item[name].single, item[name].texts
    if text in origin.urls:
        return ADDRESS if text in addresses else 0
    if origin.has_fact(name, texts):
        return FACT
    if origin.lacks_fact(name, texts):
        return NO_FACT
    if origin.is_request(name, item[name]):
        return REQUEST
    if len(text) * 4 > len(origin.body) and (text == origin.text or encoded(text) == origin.body):
        return PAGE
    return _mark_of_hash_or_size(text, item, origin, addresses)


def _mark_of_hash_or_size(
    text: str, item: Mapping[str, Field], origin: Origin, addresses: Sequence[str]
) -> int:
    if len(text) in HASHES and HEX.fullmatch(text):
        if any(hash_of(url.encode(), len(text)) == text for url in addresses):
            return ADDRESS
        if text == origin.hash_of_body(len(text)):
            return PAGE
    elif not text.isdigit():
        return 0
    elif origin.has_size(text):
        return PAGE
    # The size or hash of another field adds nothing to that field, which is compared too.
    for name, other in item.items():
        if len(other.single) >= _MIN_MEASURED_LENGTH and _measures(text, other.single):
            return text_digest(["\0measures ", name])
    return 0


def _measures(text: str, long: str) -> bool:
    if len(text) in HASHES:
        return text == hash_of(encoded(long), len(text))
    return text in map(str, (len(long), len(long.split()), len(encoded(long))))


def _mask(read: ItemFields, name: str, origin: Origin, known: IdFields, now: float) -> int:
    """The digest with clocks and generated ids masked; 0 if there are none. Notes the ids."""
    found = read.values[name]
    masked = texts = found.texts
    is_token = LONG_TOKEN <= len(found.single) <= _MAX_MASKED_LENGTH and is_hex_id(found.single)
    ids = texts if is_token else UUID.findall(" ".join(filter(_is_short, texts)).lower())
    if ids and origin.encoding and origin.carried is not None and name not in known.from_site:
        if any(_is_from_site(one, origin, origin.carried) for one in ids):
            read.site_ids.append(name)
            return 0
        read.made_ids[name] = ids
        if all(_is_random(one, name in known.hashes) for one in ids):
            masked = [UUID.sub("\0", text) for text in texts]
        elif is_token:
            return TOKEN
    masked = [without_clocks(name, t, origin, now) if _is_short(t) else t for t in masked]
    if masked == texts:
        return 0
    read.masked[name] = masked
    return exact_digest(found, masked)


def _is_short(text: str) -> bool:
    return 4 < len(text) <= _MAX_MASKED_LENGTH


def _is_from_site(token: str, origin: Origin, carried: str) -> bool:
    bare = token.replace("-", "")
    dashed = "-".join((bare[:8], bare[8:12], bare[12:16], bare[16:20], bare[20:]))
    return any(origin.prints(text) or text in carried for text in (bare, dashed))


def _is_random(token: str, holds_hashes: bool) -> bool:
    return RANDOM_UUID.fullmatch(token) is not None and ("-" in token or not holds_hashes)


class Likeness(NamedTuple):
    """One digest for all the items that are equal but for their address and their request."""

    digest: str = ""
    size: int = -1
    """The characters that the item holds beside its address and its request, if that is known."""

    @property
    def is_bare(self) -> bool:
        """The item holds nothing but its address."""
        return self.size == 0

    @property
    def is_telling(self) -> bool:
        """Two different records may well have one price, but not a whole sentence."""
        return self.size >= MIN_LONG_TEXT


def likeness_of(item: ItemFields, url: str) -> Likeness:
    """``url`` is that of its page."""
    parts, size = [], 0
    for name, digests in item.digests.fields.items():
        text = item.values[name].single
        may_be_path = len(text) <= len(url) and "/" in text
        is_marked = digests.masked in (ADDRESS, REQUEST, FACT, NO_FACT)
        if is_marked or (may_be_path and text in spellings_of(url)):
            continue
        if text.startswith(f"{url}#"):
            parts.append(f"{name} {text.removeprefix(url)}")
            continue
        parts.append(f"{name} {digests.masked if name in item.masked else digests.exact}")
        texts = item.masked.get(name, item.values[name].texts)
        size += sum(len(text.strip().strip("\0")) for text in texts)
    return Likeness(digest(item.digests.kind, *sorted(parts)), size)
