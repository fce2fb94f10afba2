"""The data that a page's route fixes, and that says nothing of its content.

Whatever is not named here counts. A missing reason leaves a duplicate; it never loses a page.
"""

import re

from canonbot.core.addresses import decoded
from canonbot.core.data.datum import MINOR, REFERENCE, Datum, is_generated, is_prose
from canonbot.core.tokens import is_token
from canonbot.core.words import letters_of, words_in

_BLANK = frozenset(("null", "undefined", "", "{}", "[]"))
_ROUTE = r"/\S*(?:\[{1,2}\.{0,3}\w+(?:=\w+)?\]|(?<=/):[a-z]|\{\w+\}|\$[a-z])\S*|routes/\S+"
_ROUTE_OR_ASSET = re.compile(
    rf"(?P<route>{_ROUTE})|(?=.*[/\d])\S+\.(?:m?js|css|woff2?)(?:\?\S*)?"  # "Node.js" is a name
    r"|[A-Z]:[0-9a-f]{1,4}|[./]+"
)
_BOOKKEEPING_PATH = re.compile(
    r"(?:(?:chunks?|modules?|node|build|deployment)_?(?:ids?)?|router_?key|bucket"
    r"|(?:(?:response|render|server|cpu|wall)_?time|manifest)\w*)$|^[^ ]*manifest",
    re.IGNORECASE,
)
_ROUTING_KEY = re.compile(r"quer(?:y|ies)|param|rout(?:e|ing)|page$|path|url|slug|segment", re.I)
_VISIT_KEYS = ("nonce", "token", "csrf", "xsrf", "trace", "session", "requestid", "visitor")
_ANALYTICS = frozenset(("track", "analytics", "experiments"))
_ROUTER_MARKS = ("__PAGE__", "__DEFAULT__")
_MAX_ECHO = 500


def is_blank(datum: Datum) -> bool:
    return datum.text in _BLANK


def is_of_the_route(datum: Datum) -> bool:
    """Whether it is a route pattern, an asset's name, an internal reference or a visit's token.

    >>> [is_of_the_route(Datum(("page",), text)) for text in ("/p/[id]", "/p/12", "a1.js")]
    [True, False, True]
    """
    text, key, path = datum.text, letters_of(datum.key).lower(), " ".join(datum.keys)
    if is_prose(text):  # words may be content, as in ``bucket: "2 litres"``, whatever their key
        return key.endswith("bucket") and not _ANALYTICS.isdisjoint(words_in(path))
    if datum.role == REFERENCE or _BOOKKEEPING_PATH.search(path):
        return True
    if is_token(text) and any(name in key for name in _VISIT_KEYS):
        return True
    return len(text) <= _MAX_ECHO and _ROUTE_OR_ASSET.fullmatch(text) is not None


def is_about_routing(datum: Datum) -> bool:
    """Whether the keys say that the value describes the request. ``pageProps`` does not."""
    return datum.role == MINOR or any(map(_ROUTING_KEY.search, datum.keys[-2:]))


def is_made_of(text: str, words: set[str]) -> bool:
    """A router's own mark, such as ``__PAGE__``, may stand before them.

    >>> is_made_of('__PAGE__?{"ref":"home"}', {"ref", "home"}), is_made_of("ref 7", {"ref"})
    (True, False)
    """
    if text.startswith(_ROUTER_MARKS):
        return words_in(decoded(text[2:].partition("__")[2])) <= words
    return len(text) <= _MAX_ECHO and set() < words_in(decoded(text)) <= words


def is_a_route(key: str, words: set[str]) -> bool:
    """Whether a key was generated, or made from the route.

    >>> [is_a_route(key, {"p", "12"}) for key in ("$f45QxVteEmhm401c", "/p/12", "priceWithTaxes")]
    [True, True, False]
    """
    is_the_path = "/" in key and is_made_of(key, words)
    found = _ROUTE_OR_ASSET.fullmatch(key)  # as a key, a file's name may be what a value is about
    return is_the_path or is_generated(key) or (found is not None and found["route"] is not None)
