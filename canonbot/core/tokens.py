"""Opaque tokens: hashes, UUIDs, and letters and digits that were drawn by chance.

Being a token excuses nothing, since a record's id is one too. Each caller needs a reason as well.
"""

import re

from canonbot.core.words import has_digit

HEX = re.compile(r"[0-9a-f]{8,}")
DASHED_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# With or without dashes. It looks behind only after eight digits, which is far quicker.
UUID = re.compile(
    r"H{8}(?<!H{9})(?:(?:-H{4}){3}-H{12}|H{24})(?!H)".replace("H", "[0-9a-fA-F]"),
)
# By RFC 9562, versions 3 and 5 are hashes of a name. The others come from chance or a clock.
RANDOM_UUID = re.compile(r".{8}-.{4}-[1467]...-[89ab].*|.{12}4...[89ab].{15}")

LONG_TOKEN = 16
"""A token of this length is no product code or file name."""

_ALPHABET = re.compile(r"[\w$%+/=!-]{8,}", re.ASCII)
# From a letter to a digit or back, or to a capital that does not begin a word.
_SWITCH = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z](?![a-z]{2}))")
_MIN_SWITCHES = 3
_LONG_HEX = re.compile(r"\b(?=\d*[a-f])([0-9a-f]{7})[0-9a-f]+\b")


def is_token(text: str) -> bool:
    """
    >>> is_token("9f8a7b6c5d"), is_token("Xk2mQv7LpR")
    (True, True)
    >>> is_token("priceWithoutSalesTaxes"), is_token("summer-sale-2026")
    (False, False)
    """
    if not _ALPHABET.fullmatch(text) or (len(text) < LONG_TOKEN and not has_digit(text)):
        return False
    return is_hex_id(text) or len(_SWITCH.findall(text)) >= _MIN_SWITCHES


def is_long_token(text: str) -> bool:
    return len(text) >= LONG_TOKEN and is_token(text)


def is_hex_id(text: str) -> bool:
    """Whether it is a hash or the start of one, and neither a plain number nor a word."""
    return not text.strip("0123456789abcdef") and has_digit(text) and not text.isdigit()


def with_short_ids(text: str) -> str:
    """For a key that two spellings of one id must share.

    >>> with_short_ids("Ticket 86c2de823f17ab, order 1234567890")
    'Ticket 86c2de8, order 1234567890'
    """
    return _LONG_HEX.sub(r"\1", text)
