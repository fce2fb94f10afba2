"""Reading an item beside its own response, for the values that are not data.

Each field gets a ``masked`` digest, in which such values are replaced by marks. Two masked digests
agree only if the reason held for both items, each against its own request.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from canonbot.core.addresses import HASHES, hash_of
from canonbot.core.items.clocks import without_clocks
from canonbot.core.items.fields import (
    FieldChoice,
    FieldDigests,
    ItemDigests,
    ItemFields,
    Value,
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

_Values = Mapping[str, Sequence[Value]]


@dataclass
class IdFields:
    """What earlier items have shown of the fields that hold ids."""

    from_site: set[str] = field(default_factory=set)
    """A value was found in a reply or in carried data, or was seen twice."""
    hashes: set[str] = field(default_factory=set)
    """One MD5 digest in 64 looks like a random UUID. The other 63 show what the field holds."""


def read_item(
    item: object, choice: FieldChoice, origin: Origin, known: IdFields, now: float
) -> ItemFields:
    values = {name: found for name, found in flatten(item).items() if choice.includes(name)}
    read = ItemFields(values, ItemDigests(type(item).__name__, {}))
    addresses = _addresses_in(values, origin)
    for name, found in values.items():
        texts = [value.text for value in found]
        exact = masked = exact_digest(found, texts)
        if choice.excuses(name) and not any(value.is_opaque for value in found):
            masked = _mark(name, texts, values, origin, addresses)
            masked = masked or _mask(read, name, texts, origin, known, now) or exact
        read.digests.fields[name] = FieldDigests(exact, text_digest(texts), masked)
    return read


def _addresses_in(item: _Values, origin: Origin) -> Sequence[str]:
    """Beside the address after a redirect, the one before it is data."""
    own = origin.urls[0]
    has_own = any(values[0].text == own for values in item.values())
    return [own] if has_own else origin.urls


def _mark(
    name: str, texts: list[str], item: _Values, origin: Origin, addresses: Sequence[str]
) -> int:
    """The mark for a field that is wholly the address, the request or the page; else 0."""
    text = texts[0] if len(texts) == 1 else ""
    if text in origin.urls:
        return ADDRESS if text in addresses else 0
    if origin.has_fact(name, texts):
        return FACT
    if origin.lacks_fact(name, texts):
        return NO_FACT
    if origin.is_request(name, texts):
        return REQUEST
    if len(text) * 4 > len(origin.body) and (text == origin.text or encoded(text) == origin.body):
        return PAGE
    if len(text) in HASHES and HEX.fullmatch(text):
        return _mark_of_hash(text, item, origin, addresses)
    return _mark_of_size(text, item, origin) if text.isdigit() else 0


def _mark_of_hash(text: str, item: _Values, origin: Origin, addresses: Sequence[str]) -> int:
    size = len(text)
    if any(hash_of(url.encode(), size) == text for url in addresses):
        return ADDRESS
    if text == origin.hash_of_body(size):
        return PAGE
    return _measures(n for n, long in _long_texts(item) if hash_of(encoded(long), size) == text)


def _mark_of_size(text: str, item: _Values, origin: Origin) -> int:
    could_be_the_pages = len(text) >= len(str(len(origin.body) // 4))
    if could_be_the_pages and text in map(str, (len(origin.body), len(origin.text))):
        return PAGE
    sizes = ((n, (len(t), len(t.split()), len(encoded(t)))) for n, t in _long_texts(item))
    return _measures(name for name, found in sizes if text in map(str, found))


def _measures(names: Iterator[str]) -> int:
    """The size or hash of another field adds nothing to that field, which is compared too."""
    return next((text_digest(["\0measures ", name]) for name in names), 0)


def _long_texts(item: _Values) -> Iterator[tuple[str, str]]:
    for name, values in item.items():
        if len(values) == 1 and len(values[0].text) >= _MIN_MEASURED_LENGTH:
            yield name, values[0].text


def _mask(
    read: ItemFields, name: str, texts: list[str], origin: Origin, known: IdFields, now: float
) -> int:
    """The digest with clocks and generated ids masked; 0 if there are none. Notes the ids."""
    short = list(filter(_is_short, texts))
    if not short:
        return 0
    masked = texts
    is_token = len(texts) == 1 and len(texts[0]) >= LONG_TOKEN and is_hex_id(texts[0])
    ids = texts if is_token else UUID.findall(" ".join(short).lower())
    if ids and origin.can_be_searched and name not in known.from_site:
        if any(_is_from_site(one, origin) for one in ids):
            read.site_ids.append(name)
            return 0
        read.made_ids[name] = ids
        if all(_is_random(one, name in known.hashes) for one in ids):
            masked = [UUID.sub("\0", text) for text in texts]
        elif is_token:
            return TOKEN
    masked = [
        without_clocks(name, text, origin, now) if _is_short(text) else text for text in masked
    ]
    if masked == texts:
        return 0
    read.masked[name] = masked
    return exact_digest(read.values[name], masked)


def _is_short(text: str) -> bool:
    return 4 < len(text) <= _MAX_MASKED_LENGTH


def _is_from_site(token: str, origin: Origin) -> bool:
    bare = token.replace("-", "")
    dashed = "-".join((bare[:8], bare[8:12], bare[12:16], bare[16:20], bare[20:]))
    return any(origin.prints(text) or text in (origin.carried or "") for text in (bare, dashed))


def _is_random(token: str, holds_hashes: bool) -> bool:
    return RANDOM_UUID.fullmatch(token) is not None and ("-" in token or not holds_hashes)
