"""What a ``script``, ``noscript`` or ``template`` element holds."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from selectolax.lexbor import LexborNode

CODE = "code"
NOTE = "note"
"""The source of an external script, or a short ``noscript``."""
JSON = "json"
MARKUP = "markup"
"""A template, or a ``noscript`` that is long enough to be the page itself."""

_TAG = re.compile(r"<[^<>]*>")
_SOURCE = re.compile(r"""\bsrc\s*=\s*["']?([^\s"'>]+)""", re.IGNORECASE)
_TO_COMMAS = str.maketrans(";\n", ",,")
_ASSIGNED = r"""\w{0,20}\\?["']?\s?[:=]\s*\\?"""
_FACT = re.compile(
    r"(?=[adghnpstv])(?:"  # the first letters of the words below, for speed
    rf"(?:price|sku|gtin|stock|availab|\b(?:name|title|headline|description)\b){_ASSIGNED}"
    r"""(?:["'\d.]|true|false)"""
    rf"""|(?:value|total|amount){_ASSIGNED}["']?\d+\.\d\d(?!\d))"""
    r"|\.(?:m3u8|mpd|mp[34]|webm)\b",
    re.IGNORECASE,
)
_WORDS = re.compile(r"[_-]*(?:(?:[A-Z]?[a-z]{2,12}(?![a-z])|[A-Z]{2,12}(?![A-Za-z]))[_-]*)+")
_MAX_NOTICE = 300


class Script(NamedTuple):
    kind: str
    text: str
    name: str = ""
    """The id of a JSON script, unless it looks generated. It says what the data is for."""


def texts_of(scripts: Iterable[Script], *kinds: str) -> list[str]:
    return [script.text for script in scripts if script.kind in kinds]


def read_script(node: LexborNode) -> Script:
    if node.tag == "template":
        return Script(MARKUP, " ".join(str(node.html).split()))
    text = node.text(deep=False).strip()
    if node.tag == "noscript":  # unparsed markup, since the parser has scripts on
        words = " ".join(_TAG.sub(" ", text).split())
        kind = MARKUP if len(words) > _MAX_NOTICE else NOTE
        return Script(kind, " ".join([words, *_SOURCE.findall(text)]).strip())
    attrs = node.attrs
    if not text:
        return Script(NOTE, attrs.sget("src"))
    if "json" not in attrs.sget("type").lower():
        return Script(CODE, text)
    name = attrs.sget("id")
    return Script(JSON, text, name if _WORDS.fullmatch(name) else "")


def pieces_of(markup: str) -> list[str]:
    """Markup cut small enough that a difference can be shown, and masked narrowly.

    >>> pieces_of("<template>Oak, elm</template>"), pieces_of('<template id="B:0"></template>')
    (['<template>Oak', 'elm</template>'], [])
    """
    if markup.partition(">")[2].lstrip() == "</template>":
        return []
    return list(filter(None, map(str.strip, markup.translate(_TO_COMMAS).split(","))))


def names_a_record(code: str) -> bool:
    """Whether code holds a price, a name or a recording, and so is more than an empty shell.

    >>> names_a_record("show({price: 9.50})"), names_a_record("start({locale: 'en'})")
    (True, False)
    """
    return _FACT.search(code) is not None
