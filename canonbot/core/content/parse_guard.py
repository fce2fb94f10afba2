"""Looking at markup before it is parsed, for the shapes that make an HTML5 parser slow or huge.

A pass over every byte would cost a tenth of the reading, so a sample picks the pages that get one.
"""

import random
import re
from collections import Counter, defaultdict
from itertools import islice, takewhile

from canonbot.core import limits
from canonbot.core.limits import PastLimit

_SIZE_WITHOUT_RISK = 2**13
# For each tag the parser may look at every open element. This many looks take about two seconds.
_LOOKS = 500_000_000
_TAGS_WITHOUT_RISK = (_LOOKS * 2) ** 0.5
_LONG_TAG = 2**14

_WINDOW = 64
_PERIODS = (1499, 1601, 1709, 1801, 1901, 2003)

_ATTRIBUTE = re.compile(rb""">|[^\s>=]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*))?""")
_TAG = re.compile(rb"<(/?)([a-z][a-z0-9-]{0,40})([^<>]*)")
_FORMATTING_NAME = rb"(?=[bcefinstu])(b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)"
_FORMATTING = re.compile(rb"<(/?)%s([\s/][^<>]*)?>" % _FORMATTING_NAME, re.IGNORECASE)
_FORMATTING_START = re.compile(rb"<%s[\s/>]" % _FORMATTING_NAME, re.IGNORECASE)
_FOREIGN = (b"svg", b"math")
_FLAT = frozenset(b"br dd dt embed hr img li meta p".split())
_FLAT_IN_HTML = frozenset(
    b"a area base col input link option param source td th tr track wbr".split()
)


def check_markup(html: bytes) -> None:
    """Raise PastLimit if this markup is unsafe to parse."""
    if len(html) < _SIZE_WITHOUT_RISK:
        return
    if _has_too_many_attributes(html):
        raise PastLimit(limits.TOO_WIDE)
    likely_tags, likely_formatting = _estimate(html)
    if likely_tags > _TAGS_WITHOUT_RISK * 0.8:
        ends = html.count(b"</")
        starts = html.count(b"<") - ends
        if max(starts, ends) > limits.MAX_TAGS:
            raise PastLimit(limits.TOO_MANY)
        if starts * (starts / 2 + ends) > _LOOKS and _is_too_deep(html):
            raise PastLimit(limits.TOO_DEEP)
    if (
        likely_formatting * likely_tags > limits.MAX_REOPENED
        and _most_left_open(html) * html.count(b"<") > limits.MAX_REOPENED
    ):
        raise PastLimit(limits.TOO_OPEN)


def _estimate(html: bytes) -> tuple[float, float]:
    """About how many tags there are, and how many of them start a formatting element."""
    period = random.choice(_PERIODS)  # random, so that no markup always avoids the sample
    starts = range(random.randrange(period), len(html), period)
    sample, scale = b"".join([html[at : at + _WINDOW] for at in starts]), period / _WINDOW
    return sample.count(b"<") * scale, len(_FORMATTING_START.findall(sample)) * scale


def _has_too_many_attributes(html: bytes) -> bool:
    """The parser checks each attribute against all before it. Only a long tag can have many."""
    for start in range(0, len(html), _LONG_TAG):
        opening = html.rfind(b"<", start, start + _LONG_TAG)
        if opening < 0 or html.find(b">", opening, opening + _LONG_TAG) >= 0:
            continue
        if html[opening + 1 : opening + 2].isalpha():
            found = takewhile(lambda match: match[0] != b">", _ATTRIBUTE.finditer(html, opening))
            is_wide = next(islice(found, limits.MAX_ATTRIBUTES, None), None)
            if is_wide and not _in_script(html, opening):
                return True
    return False


def _in_script(html: bytes, position: int) -> bool:
    """Inside a script, ``<`` is an operator and starts no tag."""
    before = html[: position + len(b"<script")].lower()
    return before.rfind(b"<script") > before.rfind(b"</script")


def _is_too_deep(html: bytes) -> bool:
    stack: list[bytes] = []
    open_count: dict[bytes, int] = defaultdict(int)
    for closing, name, rest in _TAG.findall(html.lower()):
        if closing:
            closed = None
            while open_count[name] and closed != name:
                closed = stack.pop()
                open_count[closed] -= 1
        elif name not in _FLAT:
            # In SVG and MathML any element may close itself, and nests if it does not.
            is_foreign = open_count[b"svg"] or open_count[b"math"] or name in _FOREIGN
            if not (rest.endswith(b"/") if is_foreign else name in _FLAT_IN_HTML):
                stack.append(name)
                open_count[name] += 1
                if len(stack) > limits.MAX_DEPTH:
                    return True
    return False


def _most_left_open(html: bytes) -> int:
    """The parser opens these again in every block that follows; of equal ones, only three."""
    stacks: dict[bytes, list[bytes]] = defaultdict(list)
    equal: Counter[tuple[bytes, bytes]] = Counter()
    left_open = most = 0
    for closing, written, attributes in _FORMATTING.findall(html):
        name = written.lower()
        if not closing:
            stacks[name].append(attributes)
            left_open += equal[name, attributes] < 3
            equal[name, attributes] += 1
            most = max(most, left_open)
        elif stacks[name]:
            attributes = stacks[name].pop()
            equal[name, attributes] -= 1
            left_open -= equal[name, attributes] < 3
    return most
