"""Looking at markup before it is parsed, for the shapes that make an HTML5 parser slow or huge.

A pass over every byte would cost a tenth of the reading, so a sample picks the pages that get one.
The page's own hash places the sample, so one page always gets the same answer.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from xxhash import xxh3_64_intdigest

from canonbot.core import limits
from canonbot.core.limits import PastLimit

_SIZE_WITHOUT_RISK = 2**13
# For each tag the parser may look at every open element. This many tags take about two seconds.
_TAGS_WITHOUT_RISK = 35_000
_LONG_TAG = 2**14
_WINDOW = 64
_PERIODS = (1499, 1601, 1709, 1801, 1901, 2003)
_SPARSER = 8
_REPEATED_IN_SAMPLE = 4

_TOKEN = re.compile(
    rb"(?:<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1[^<>]*>|\Z)"
    rb"""|<(/?)([a-z][^\s<>/]*)((?:[^>=]++|=\s*+(?:"[^"]*"|'[^']*')?)*+)>?)([^<]*)""",
    re.DOTALL | re.IGNORECASE,
)
_NAME = re.compile(rb"""([^\s<>=/"']+)(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*))?""")
_FORMATTING = re.compile(
    rb"<(/?)(?=[bcefinstu])(b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)([\s/][^<>]*|(?=>))"
)
# A pattern that starts with one fixed byte is found several times quicker.
_TEXT_AFTER_TABLE_TAG = re.compile(
    rb">(?=\s*[^\s<])"
    rb"(?:(?<=-->)|(?<=<tr>)|(?<=</t[dhr]>)|(?<=<col>)|(?<=</style>)|(?<=</script>))([^<]*)"
)
_COMMON_NAMES = b"a class div href i id img li link meta name option p span src style td".split()
_CELLS = (b"td", b"th", b"caption")
_TABLE_PARTS = (*_CELLS, b"tr", b"tbody", b"thead", b"tfoot")
# These stay inside the table, so the text before and after one becomes a single node outside it.
_BETWEEN_STRAYS = (
    *_TABLE_PARTS,
    b"",
    b"table",
    b"col",
    b"colgroup",
    b"input",
    b"form",
    b"template",
)
_FOREIGN = (b"svg", b"math")
_FLAT = frozenset((b"", *b"br dd dt embed hr img li meta p".split()))
_FLAT_IN_HTML = frozenset(
    b"a area base col input link option param source td th tr track wbr".split()
)

_Token = tuple[bytes, bytes, bytes, bytes, bytes]
"""A script's tag; or a slash, a name and attributes. Then the text that follows."""


def check_markup(html: bytes) -> None:
    """Raise PastLimit if this markup is unsafe to parse."""
    if len(html) < _SIZE_WITHOUT_RISK:
        return
    seed = xxh3_64_intdigest(html)
    period = _PERIODS[seed % len(_PERIODS)]
    points, scale = range(seed // 8 % period, len(html), period), period / _WINDOW
    sample = b"".join([html[at : at + _WINDOW] for at in points]).lower()
    likely_tags = sample.count(b"<") * scale
    if len(_FORMATTING.findall(sample)) * scale * likely_tags > limits.MAX_REOPENED * 2:
        _check_formatting(html)
    likely_strays = len(_TEXT_AFTER_TABLE_TAG.findall(sample)) * scale
    if likely_tags > _TAGS_WITHOUT_RISK * 0.8:
        _check_nesting(html)
    if likely_strays * len(html) > limits.MAX_STRAY_TEXT and _may_have_strays(html.lower()):
        _check_stray_text(_TOKEN.findall(html.lower()))
    if (
        sample.count(b"<body") + sample.count(b"<html") > _REPEATED_IN_SAMPLE
        or _likely_names(html, points[::_SPARSER]) > limits.MAX_NAMES * 0.6
        or _may_have_a_wide_tag(html)
    ):
        _check_names(_TOKEN.findall(html.lower()))


def _likely_names(html: bytes, points: range) -> float:
    """About how many different names of tags and attributes there are."""
    if len(html) < limits.MAX_NAMES * 12:  # a shorter page cannot hold enough of them to be slow
        return 0.0
    seen, total = set(_COMMON_NAMES), 0.0
    for point in points:
        start = max(0, html.rfind(b"<", max(0, point - _LONG_TAG), point + 1))
        tag = _TOKEN.match(html, start, start + 200)
        if tag and tag[3]:
            names = {tag[3], *_NAME.findall(tag[4])} - seen
            seen |= names
            span = max(len(tag[0]), point - start) if tag[5] else len(tag[0])
            total += len(names) * points.step / span
    return total


def _may_have_a_wide_tag(html: bytes) -> bool:
    """Only a long tag can have many attributes. In a script, ``<`` may look like one."""
    for start in range(0, len(html), _LONG_TAG):
        opening = max(start, html.rfind(b"<", start, start + _LONG_TAG))
        if html.find(b">", opening, opening + _LONG_TAG) < 0:
            tag = _TOKEN.match(html, opening, opening + _LONG_TAG * 16)
            if tag and len(_NAME.findall(tag.groups(b"")[3])) > limits.MAX_ATTRIBUTES:
                return True
    return False


def _check_formatting(html: bytes) -> None:
    """The parser opens these again in every block that follows; of equal ones, only three."""
    tags = _FORMATTING.findall(html.lower())
    left_open = min(_most_open((closing, name) for closing, name, _ in tags), 3 * len(set(tags)))
    if left_open * html.count(b"<") > limits.MAX_REOPENED:
        raise PastLimit(limits.TOO_OPEN)


def _most_open(tags: Iterable[tuple[bytes, bytes]]) -> int:
    """How many elements are open at once, if each end tag closes one of its name."""
    by_name: Counter[bytes] = Counter()
    now = most = 0
    for closing, name in tags:
        step = -min(1, by_name[name]) if closing else 1
        by_name[name] += step
        now += step
        most = max(most, now)
    return most


def _check_nesting(html: bytes) -> None:
    ends = html.count(b"</")
    starts = html.count(b"<") - ends
    if max(starts, ends) > limits.MAX_TAGS:
        raise PastLimit(limits.TOO_MANY)
    if starts + ends > _TAGS_WITHOUT_RISK and _most_open(_nesting(html)) > limits.MAX_DEPTH:
        raise PastLimit(limits.TOO_DEEP)


def _check_names(tokens: list[_Token]) -> None:
    """The parser looks each name up among all before it, and adds each <body> to the first."""
    names: set[bytes] = set()
    merged = 0
    for _, _, name, attributes, _ in tokens:
        found = _NAME.findall(attributes)
        names.update(found, (name,))
        if name in (b"body", b"html"):
            merged += len(found)
        if max(merged, len(found)) > limits.MAX_ATTRIBUTES:
            raise PastLimit(limits.TOO_WIDE)
    if len(names) > limits.MAX_NAMES:
        raise PastLimit(limits.TOO_VARIED)


def _check_stray_text(tokens: list[_Token]) -> None:
    """The parser moves text that is outside any cell before its table, and copies it each time."""
    strays: list[bytes] = []
    in_cell = [True]  # for the page, and then each open table
    for _, closing, name, _, text in tokens:
        if name == b"table":
            if closing:
                del in_cell[max(1, len(in_cell) - 1) :]
            else:
                in_cell.append(False)
        elif name in _TABLE_PARTS and len(in_cell) > 1:
            in_cell[-1] = name in _CELLS and not closing
        if not in_cell[-1] and name in _BETWEEN_STRAYS and text.strip():
            strays.append(text)
    if _bytes_copied(strays) > limits.MAX_STRAY_TEXT:
        raise PastLimit(limits.TOO_STRAY)


def _may_have_strays(html: bytes) -> bool:
    """Text often follows a comment, but seldom much of it."""
    return _bytes_copied(_TEXT_AFTER_TABLE_TAG.findall(html)) > limits.MAX_STRAY_TEXT / 4


def _bytes_copied(strays: list[bytes]) -> int:
    return len(strays) * sum(map(len, strays))


def _nesting(html: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The tags that may nest. In SVG and MathML any may, unless it closes itself."""
    is_foreign = False
    for _, closing, name, attributes, _ in _TOKEN.findall(html.lower()):
        closes_itself = attributes.endswith(b"/")
        if name in _FOREIGN:
            is_foreign = not (closing or closes_itself)
        is_flat = closes_itself if is_foreign or name in _FOREIGN else name in _FLAT_IN_HTML
        if not is_flat and name not in _FLAT:
            yield closing, name
