"""Telling money from other numbers, since money is never treated as noise."""

import re
from collections.abc import Iterator

from canonbot.core.tokens import is_token
from canonbot.core.words import DIGITS, WORD, has_digit

_CURRENCY = (
    r"(?:[$¢£¤¥֏؋৳฿៛₠-₿﷼＄￠￡￥￦元円圓块원]|zł|kč|лв|руб|грн|تومان|ریال|ريال|درهم|"
    r"(?<![a-z])(?:usd|eur|gbp|jpy|cny|rmb|chf|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|ron|rub|uah|"
    r"inr|brl|mxn|ars|clp|cop|zar|krw|hkd|sgd|twd|thb|idr|myr|vnd|aed|sar|ils|tl|kr|rs|rp|rm|ft|"
    r"lei|euros?|dollars?|pounds?|cents?|yen|yuan|rupees?|pesos?|francs?)(?![a-z]))"
)
_AMOUNT = re.compile(
    rf"{_CURRENCY}[\s.:]{{0,2}}\d|\d[\s,.-]{{0,3}}{_CURRENCY}|\d,[-–](?!\d)"
    r"|(?<![\d.,:])\d[\d,.]{0,12}[.,]\d\d(?![.,:]?\d|\s?(?:%|m?s\b|sec))",
    re.IGNORECASE,
)
_PRICE_WORD = re.compile(r"price|pricing|amount|preis|prix|preci?o|prezzo|цена|价格|価格", re.I)
_MAX_NUMBERS = 1_000
_REACH = 40
_ROUND_A_SIGN = " .,:-–+/*()"


def holds_money(text: str) -> bool:
    """Only the surroundings of numbers are searched. Text with too many is taken for money.

    >>> holds_money("Now €5"), holds_money("19.99"), holds_money("Read 5 times")
    (True, True, False)
    """
    return any(
        count > _MAX_NUMBERS or any(_amounts_near(text, *number.span()))
        for count, number in enumerate(DIGITS.finditer(text))
    )


def is_money_at(text: str, start: int, end: int) -> bool:
    """Whether the number at ``text[start:end]`` is an amount.

    >>> is_money_at("3 for $10", 0, 1), is_money_at("3 for $10", 7, 9)
    (False, True)
    """
    if any(
        found.start() < end and found.end() > start for found in _amounts_near(text, start, end)
    ):
        return True
    return names_a_price(text[max(0, start - 16) : start])


def _amounts_near(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Not those inside a random token: one hex digest in a hundred spells "5cad" or "aed4"."""
    for found in _AMOUNT.finditer(text, max(0, start - 10), end + 10):
        words = WORD.finditer(text, max(0, found.start() - _REACH), found.end() + _REACH)
        around = (w[0] for w in words if w.start() <= found.start() and found.end() <= w.end())
        if not any(map(_is_a_token, around)):
            yield found


def _is_a_token(word: str) -> bool:
    """Texts that were run together, as in "Model3Now499kr", seldom hold three numbers."""
    return len(word) >= 12 and is_token(word) and len(DIGITS.findall(word)) >= 3


def is_currency(text: str) -> bool:
    """Whether a block is a currency sign alone, as when markup sets it apart from its number."""
    return not has_digit(text) and _AMOUNT.fullmatch(f"{text.strip(_ROUND_A_SIGN)}1") is not None


def names_a_price(label: str) -> bool:
    return _PRICE_WORD.search(label) is not None
