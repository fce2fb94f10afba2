"""Telling money from other numbers, since money is never treated as noise."""

import re

_CURRENCY = (
    r"(?:[$¢£¤¥֏؋৳฿៛₠-₿﷼＄￠￡￥￦元円圓块원]|zł|kč|лв|руб|грн|تومان|ریال|ريال|درهم|"
    r"(?<![a-z])(?:usd|eur|gbp|jpy|cny|rmb|chf|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|ron|rub|uah|"
    r"inr|brl|mxn|ars|clp|cop|zar|krw|hkd|sgd|twd|thb|idr|myr|vnd|aed|sar|ils|tl|kr|rs|rp|rm|ft|"
    r"lei|euros?|dollars?|pounds?|cents?|yen|yuan|rupees?|pesos?|francs?)(?![a-z]))"
)
_AMOUNT = re.compile(
    rf"{_CURRENCY}[\s.:]{{0,2}}\d|\d[\s,.-]{{0,3}}{_CURRENCY}"
    r"|(?<![\d.,:])\d[\d,.]{0,12}[.,]\d\d(?![.,:]?\d|\s?(?:%|m?s\b|sec))",
    re.IGNORECASE,
)
_SIGN = re.compile(rf"\W*{_CURRENCY}\W*", re.IGNORECASE)
_PRICE_WORD = re.compile(r"price|pricing|amount|preis|prix|preci?o|prezzo|цена|价格|価格", re.I)
_NUMBER = re.compile(r"\d[\d.,]{0,30}")
_MAX_NUMBERS = 500
_DIGIT = re.compile(r"\d")


def holds_money(text: str) -> bool:
    """Only the surroundings of numbers are searched. Text with too many is taken for money."""
    for count, number in enumerate(_NUMBER.finditer(text)):
        if count > _MAX_NUMBERS or _AMOUNT.search(
            text, max(0, number.start() - 10), number.end() + 10
        ):
            return True
    return False


def is_money_at(text: str, start: int, end: int) -> bool:
    """Whether the number at ``text[start:end]`` is an amount."""
    near = _AMOUNT.finditer(text, max(0, start - 10), end + 10)
    if any(found.start() < end and found.end() > start for found in near):
        return True
    return names_a_price(text[max(0, start - 16) : start])


def is_currency(text: str) -> bool:
    """Whether a block is a currency sign alone, as when markup sets it apart from its number."""
    return len(text) <= 8 and _SIGN.fullmatch(text) is not None


def names_a_price(label: str) -> bool:
    return _PRICE_WORD.search(label) is not None


def has_digit(text: str) -> bool:
    return _DIGIT.search(text) is not None
