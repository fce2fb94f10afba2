"""Escaping and formatting text for terminals, spreadsheets and the HTML report."""

import re

# Control characters, and those that reorder or break a line.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Where the decimal mark is a comma, a spreadsheet starts a new cell after each semicolon.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[\s"]*[=+\-@＝＋－＠])')


def printable(text: str) -> str:
    r"""
    >>> print(printable("Tea\x1b[2J\n"))
    Tea\x1b[2J\n
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def cell(text: str) -> str:
    """A CSV field that no spreadsheet will run as a formula.

    >>> cell("=1+1"), cell("Tea"), cell("Tea;=1+1")
    ("'=1+1", 'Tea', "Tea;'=1+1")
    """
    return _FORMULA_START.sub("'", printable(text))


def table(rows: list[list[str]]) -> list[str]:
    """Aligned lines: the first column to the left, the others to the right.

    >>> table([["auto", "9"], ["url", "120"]])
    ['auto    9', 'url   120']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        for name, *figures in rows
    ]


def plural(count: int, noun: str) -> str:
    """
    >>> plural(1, "page"), plural(1200, "fetch")
    ('1 page', '1,200 fetches')
    """
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "s")) else "s"
    return f"{count:,} {noun}{ending}"
