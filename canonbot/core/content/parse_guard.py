"""Looking at markup before it is parsed, for the shapes that make an HTML5 parser slow or huge.

A pass over every byte would cost a tenth of the reading, so a sample picks the pages that get one.
The page's own hash places the sample, so one page always gets the same answer.
"""

import re
from collections import Counter, defaultdict
from itertools import islice, takewhile

from xxhash import xxh3_64_intdigest

from canonbot.core import limits
from canonbot.core.limits import PastLimit

_SIZE_WITHOUT_RISK = 2**13
# For each tag the parser may look at every open element. This many looks take about two seconds.
_LOOKS = 500_000_000
_TAGS_WITHOUT_RISK = (_LOOKS * 2) ** 0.5
_LONG_TAG = 2**14

_WINDOW = 64
_PERIODS = (1499, 1601, 1709, 1801, 1901, 2003)

_SPARSER = 8
_REPEATED_IN_SAMPLE = 4

_TABLE = re.compile(rb"<(/?)[tT][aA][bB][lL][eE]")
# A pattern that starts with one fixed byte is found several times quicker.
_TEXT_AFTER_TABLE_TAG = re.compile(
    rb">(?=\s*[^\s<])"
    rb"(?:(?<=-->)|(?<=<tr>)|(?<=</t[dhr]>)|(?<=<col>)|(?<=</style>)|(?<=</script>))"
)
_NAME = re.compile(rb"""([^\s<>=/"']+)(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*))?""")
_TOKEN = re.compile(
    rb"(?:<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1[^<>]*>|\Z)|<(/?)([a-z][^\s<>/]*)([^<>]*)>)"
    rb"([^<]*)",
    re.DOTALL,
)
_COMMON_NAMES = b"a class div href i id img li link meta name option p span src style td".split()
_CELLS = (b"td", b"th", b"caption")
_TABLE_PARTS = (*_CELLS, b"tr", b"tbody", b"thead", b"tfoot")
# These stay inside the table, so the text before and after one becomes a single node outside it.
_BETWEEN_STRAYS = (*_TABLE_PARTS, b"table", b"col", b"colgroup", b"input", b"form", b"template")
_ATTRIBUTE = re.compile(rb""">|[^\s>=]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*))?""")
_TAG = re.compile(rb"<(/?)([a-z][a-z0-9-]{0,40})([^<>]*)")
_FORMATTING_NAME = rb"(?=[bcefinstu])(b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)"
_FORMATTING = re.compile(rb"<(/?)%s([\s/][^<>]*)?>" % _FORMATTING_NAME, re.IGNORECASE)
_FORMATTING_START = re.compile(rb"<%s[\s/>]" % _FORMATTING_NAME)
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
    seed = xxh3_64_intdigest(html)
    period = _PERIODS[seed % len(_PERIODS)]
    points, scale = range(seed // 8 % period, len(html), period), period / _WINDOW
    sample = b"".join([html[at : at + _WINDOW] for at in points]).lower()
    likely_tags = sample.count(b"<") * scale
    likely_formatting = len(_FORMATTING_START.findall(sample)) * scale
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
    strays = [points[found.start() // _WINDOW] for found in _TEXT_AFTER_TABLE_TAG.finditer(sample)]
    most_strays = limits.MAX_STRAY_TEXT / 2 / len(html) / scale
    if (
        (len(strays) > most_strays and _count_in_tables(html, strays) > most_strays)
        or sample.count(b"<body") + sample.count(b"<html") > _REPEATED_IN_SAMPLE
        or _likely_names(html, points[::_SPARSER]) > limits.MAX_NAMES * 0.6
    ):
        _check_tags(html.lower())


def _count_in_tables(html: bytes, points: list[int]) -> int:
    count = depth = since = 0
    for point in points:
        for closing in _TABLE.findall(html, since, point):
            depth = max(0, depth - 1) if closing else depth + 1
        if depth:
            count += 1
        since = point
    return count


def _likely_names(html: bytes, points: range) -> float:
    """About how many different names of tags and attributes there are."""
    if len(html) < limits.MAX_NAMES * 12:  # a shorter page cannot hold enough of them to be slow
        return 0.0
    seen = set(_COMMON_NAMES)
    total = 0.0
    for point in points:
        start = html.rfind(b"<", max(0, point - _LONG_TAG), point + 1)
        tag = _TAG.match(html[start : start + 256].lower()) if start >= 0 else None
        if tag is not None:
            names = {tag[2], *_NAME.findall(tag[3])} - seen
            seen |= names
            following = html.find(b"<", point + 1, point + _LONG_TAG)
            span = len(tag[0]) if tag.end() == 256 else max(following, point + 1) - start
            total += len(names) * points.step / span
    return total


def _check_tags(html: bytes) -> None:
    """The parser looks each name up among all before it, and copies stray text for each piece."""
    names: set[bytes] = set()
    merged = pieces = stray = 0
    in_cell: list[bool] = []  # for each open table
    for _, closing, name, attributes, text in _TOKEN.findall(html):
        found = _NAME.findall(attributes)
        names.update(found, (name,))
        merged += len(found) if name in (b"body", b"html") else 0
        if name == b"table":
            in_cell[-1:] = [] if closing else [*in_cell[-1:], False]
        elif in_cell and name in _TABLE_PARTS:
            in_cell[-1] = name in _CELLS and not closing
        if in_cell and not in_cell[-1] and text.strip() and (not name or name in _BETWEEN_STRAYS):
            pieces, stray = pieces + 1, stray + len(text)
        if len(names) > limits.MAX_NAMES:
            raise PastLimit(limits.TOO_VARIED)
        if merged > limits.MAX_ATTRIBUTES:  # every <body> adds its attributes to the first
            raise PastLimit(limits.TOO_WIDE)
        if pieces * stray > limits.MAX_STRAY_TEXT:
            raise PastLimit(limits.TOO_STRAY)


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
            if equal[name, attributes] < 3:
                left_open += 1
            equal[name, attributes] += 1
            most = max(most, left_open)
        elif stacks[name]:
            attributes = stacks[name].pop()
            equal[name, attributes] -= 1
            if equal[name, attributes] < 3:
                left_open -= 1
    return most
