"""How much of a page is read. A page past a limit is kept, with a finding, and never merged."""

import random
import re

MAX_BODY_SIZE = 16 * 2**20
MAX_TAGS = 150_000
MAX_DEPTH = 2_000
MAX_DECLARATIONS = 50
MAX_HEADER_LENGTH = 64 * 2**10
MAX_URL_LENGTH = 8 * 2**10

# An HTML5 parser needs time quadratic in the depth. With fewer tags than this the worst case is
# under a second, so only the few pages that have more pay for measuring their depth first.
_TAGS_WITHOUT_RISK = 18_000
_STRIDES = (17, 19, 23, 29, 31, 37)

_TAG = re.compile(rb"<(/?)([a-zA-Z][a-zA-Z0-9-]{0,40})")
_NEVER_NESTED = frozenset(
    b"area base br col embed hr img input link meta param source track wbr "
    b"a dd dt li option p td th tr circle line path polygon rect stop use".split()
)


def exceeded_by(html: bytes) -> str | None:
    """Name the limit that makes this markup unsafe to parse, if any."""
    if len(html) < _TAGS_WITHOUT_RISK * 3:
        return None
    stride = random.choice(_STRIDES)  # no page can be written to slip between all of these
    if html[::stride].count(b"<") * stride < _TAGS_WITHOUT_RISK * 0.8:
        return None
    tags = html.count(b"<") - html.count(b"</")
    if tags > MAX_TAGS:
        return f"more than {MAX_TAGS:,} elements"
    if tags > _TAGS_WITHOUT_RISK and _too_deep(html):
        return f"elements nested deeper than {MAX_DEPTH:,}"
    return None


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
