"""Text for terminals, spreadsheets and the HTML report: escaped, and without credentials."""

import re
import secrets
from functools import lru_cache
from hashlib import blake2s

# Control characters, and those that reorder or break a line.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Where the decimal mark is a comma, a spreadsheet starts a new cell after each semicolon.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[\s"]*[=+\-@＝＋－＠])')

_NAME = r"""
    (?: secret | passw | passphrase | passcode | token | credential | signature | authori[sz] )
        [\w.-]{0,40}
    # These end a name: "apiKey", but not "keyword" or "author".
  | (?: key | pwd | auth | jwt | hmac | sess | session ) (?: [_-]? (?: id | \d+ ) )?
    # These are a whole word: "db_pass", but not "newsid".
  | (?: (?<![a-z]) | (?<=%3F) ) (?: pass | sid | sig | otp )
"""
_SECRET = re.compile(
    rf"""
    # A parameter, also as "user[token]=", or in a URL that is another parameter's value.
    ( (?:{_NAME}) (?: \] | %5D )? (?: = | %(?:25)*3D ) )
        (?! \*\*\* | \{{x\}} | \*(?:[&\s]|$) ) ( [^&\#\s"<>]* [^&\#\s"<>,;)] )
    # A user and password. A long text may be cut before the "@".
  | ( // ) (?! \*\*\* ) ( [^/?\#\s"<>]+ (?=@) | [^/?\#\s"<>:]+ : [^/?\#\s"<>…]+ (?=…) )
  | ( %2F%2F ) (?! \*\*\* ) ( (?: (?!%2F) [^/&\s"<>] )+ ) (?=%40)
    # A long text was cut inside a value, so its name is unknown.
  | ^ ( … ) ( [\w.~%+=:-]+ ) (?= [&@…"] | $ )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_SIGNS = re.compile("[=%@…]")
_KEY = secrets.token_bytes(32)
"""It is never stored, so a guessed password cannot be checked against a mark."""

REASONS = {
    "distinct": "It is the first page that was seen with this content.",
    "shared-content": "Other URLs of its group lead to the same content.",
    "content": "Its content is the same as another page's.",
    "content-but-for-noise": "It is the same as another page, but for what varies by itself.",
    "declaration-refused": "Its target does not match it, so the declaration was refused.",
    "near-duplicate": "It is close to another page but not the same, so both were kept.",
    "no-content": "It is empty, past a limit, or missed by the content selector, so it was kept.",
    "redirect": "It redirects.",
    "skipped": "It was not downloaded: a rule equates it with a page that was.",
    "notice": "It showed a notice, which had taken the place of several pages.",
    "no-page": "It gave no page.",
    "url": "It is grouped by its URL.",
    "declared": "It is grouped by its rel=canonical, taken on trust.",
    "verified": "It is grouped by its rel=canonical, which points to the same content.",
    "bytes": "It is grouped by the bytes of its body.",
}


def shown_reason(reason: str, has_aliases: bool) -> str:
    """``distinct`` says only that a page came first, which misleads once others have joined it.

    >>> shown_reason("distinct", True), shown_reason("distinct", False)
    ('shared-content', 'distinct')
    """
    return "shared-content" if reason == "distinct" and has_aliases else reason


def printable(text: str) -> str:
    r"""
    >>> print(printable("Tea\x1b[2J\n"))
    Tea\x1b[2J\n
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


@lru_cache(maxsize=1024)
def without_secrets(text: str) -> str:
    """Each secret in a URL becomes ``***`` and a mark. Equal secrets get equal marks.

    >>> without_secrets("see https://ann:pw@h/a?api_key=k1&page=2")  # doctest: +ELLIPSIS
    'see https://***...@h/a?api_key=***...&page=2'
    """
    return _SECRET.sub(_hide, text) if _SIGNS.search(text) else text


def _hide(found: re.Match[str]) -> str:
    before, secret = filter(None, found.groups())
    mark = blake2s(secret.encode("utf-8", "surrogatepass"), key=_KEY, digest_size=5)
    return f"{before}***{mark.hexdigest()}"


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


def quoted(text: str) -> str:
    return f'"{text}"' if text else "nothing"
