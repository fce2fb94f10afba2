"""How much of a page is read. A page past a limit is kept, with a finding, and never merged."""

import random
import re
from itertools import islice, takewhile

MAX_BODY_SIZE = 16 * 2**20
MAX_TAGS = 150_000
MAX_DEPTH = 1_000
MAX_ATTRIBUTES = 2_000
MAX_DECLARATIONS = 50
MAX_HEADER_LENGTH = 64 * 2**10
MAX_URL_LENGTH = 8 * 2**10

TOO_MANY = f"more than {MAX_TAGS:,} elements"
TOO_DEEP = f"elements nested deeper than {MAX_DEPTH:,}"

# An HTML5 parser needs time quadratic in the depth. With fewer tags than this the worst case is
# under a second, so only the few pages that have more pay for measuring their depth first.
_TAGS_WITHOUT_RISK = 18_000
_STRIDES = (17, 19, 23, 29, 31, 37)

_LONG_TAG = 2**14

_ATTRIBUTE = re.compile(rb""">|[^\s>=]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*))?""")
_TAG = re.compile(rb"<(/?)([a-zA-Z][a-zA-Z0-9-]{0,40})")
_NEVER_NESTED = frozenset(
    b"area base br col embed hr img input link meta param source track wbr "
    b"a dd dt li option p td th tr circle line path polygon rect stop use".split()
)


def exceeded_by(html: bytes) -> str | None:
    """Name the limit that makes this markup unsafe to parse, if any."""
    if len(html) < _TAGS_WITHOUT_RISK * 3:
        return None
    if _has_endless_tag(html):
        return f"a tag with more than {MAX_ATTRIBUTES:,} attributes"
    stride = random.choice(_STRIDES)  # no page can be written to slip between all of these
    if html[::stride].count(b"<") * stride < _TAGS_WITHOUT_RISK * 0.8:
        return None
    tags = html.count(b"<") - html.count(b"</")
    if tags > MAX_TAGS:
        return TOO_MANY
    if tags > _TAGS_WITHOUT_RISK and _too_deep(html):
        return TOO_DEEP
    return None


def _has_endless_tag(html: bytes) -> bool:
    """The parser checks each attribute against all before it. Only a long tag can have many."""
    for start in range(0, len(html), _LONG_TAG):
        opening = html.rfind(b"<", start, start + _LONG_TAG)
        if opening < 0 or html.find(b">", opening, opening + _LONG_TAG) >= 0:
            continue
        if html[opening + 1 : opening + 2].isalpha():
            found = takewhile(lambda match: match[0] != b">", _ATTRIBUTE.finditer(html, opening))
            if next(islice(found, MAX_ATTRIBUTES, None), None) and not _in_script(html, opening):
                return True
    return False


def _in_script(html: bytes, position: int) -> bool:
    """There a ``<`` is a comparison."""
    before = html[: position + len(b"<script")].lower()
    return before.rfind(b"<script") > before.rfind(b"</script")


def _too_deep(html: bytes) -> bool:
    stack: list[bytes] = []
    open_count: dict[bytes, int] = {}
    for closing, name in _TAG.findall(html.lower()):
        if name in _NEVER_NESTED:
            continue
        if not closing:
            stack.append(name)
            open_count[name] = open_count.get(name, 0) + 1
            if len(stack) > MAX_DEPTH:
                return True
        elif open_count.get(name):
            closed = None
            while closed != name:
                closed = stack.pop()
                open_count[closed] -= 1
    return False
