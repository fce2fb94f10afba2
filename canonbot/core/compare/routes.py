"""The data that a page's route fixes, and that says nothing of its content.

Whatever is not named here counts. A missing reason leaves a duplicate; it never loses a page.
"""

import re

from canonbot.core.addresses import decoded
from canonbot.core.data.datum import MINOR, REFERENCE, Datum, Keys, is_generated, is_prose
from canonbot.core.times import times_in
from canonbot.core.tokens import is_token
from canonbot.core.words import words_in

_BLANK = frozenset(("null", "undefined", "", "{}", "[]"))
_ROUTE_PATTERN = re.compile(
    r"/\S*(?:\[{1,2}\.{0,3}\w+(?:=\w+)?\]|(?<=/):[a-z]|\{\w+\}|\$[a-z])\S*|routes/\S+"
)
_ASSET_OR_INTERNAL = re.compile(
    r"(?=.*[/\d])\S+\.(?:m?js|css|woff2?)(?:\?\S*)?"  # an asset; "Node.js" is a name
    r"|[A-Z]:[0-9a-f]{1,4}|[./]+"
)
_ASSET_KEY = re.compile(r"(?:chunks?|modules?|node|build|deployment)_?(?:ids?)?$|manifest", re.I)
_ROUTING_KEY = re.compile(r"quer(?:y|ies)|param|rout(?:e|ing)|page$|path|url|slug|segment", re.I)
_ROUTER_KEYS = ("params", "routerkey", "router_key")  # these hold the names of a route's parts
_VISIT_KEY = re.compile(
    r"nonce|token|[cx]srf|trace|session|\bsess|request_?id|correlation|visitor", re.I
)
_MAX_NAME = 200
_MAX_TIMING = 60
_TRIAL_OR_TIMING = re.compile(
    r"(?:bucket|\bab_?test\w*|(?:response|render|server|cpu|wall|cache\w*\.)_?time\w*)$",
    re.IGNORECASE,
)
_DURATION = re.compile(r"\d[\d.,]* ?(?:[mµn]?s|sec(?:onds)?)?")
_ANALYTICS = re.compile(r"\btrack|analytics|experiment", re.IGNORECASE)
_DUNDER = re.compile(r"__[A-Z]+__")
_MAX_ECHO = 500
_LONGER_THAN_A_NAME = 20


def is_blank(datum: Datum) -> bool:
    return datum.text in _BLANK


def is_of_the_route(datum: Datum) -> bool:
    """Whether it is a route pattern, an asset's name, an internal reference or a visit's token.

    >>> [is_of_the_route(Datum(("page",), text)) for text in ("/p/[id]", "/p/12", "a1.js")]
    [True, False, True]
    """
    text, key = datum.text, datum.key
    if datum.role == REFERENCE:
        return True
    if _TRIAL_OR_TIMING.search(".".join(datum.keys[-2:])[-_MAX_NAME:]):
        # Words may be content, as in ``bucket: "2 litres"``, so one key's name is not enough.
        is_timing = "time" in key.lower() and _is_a_timing(text)
        return not is_prose(text) or is_timing or any(map(_ANALYTICS.search, datum.keys[:-1]))
    if is_prose(text) or len(text) > _MAX_ECHO:
        return False
    return bool(
        _ROUTE_PATTERN.fullmatch(text)
        or _ASSET_OR_INTERNAL.fullmatch(text)
        or _ASSET_KEY.search(key)
        or any("manifest" in outer.lower() for outer in datum.keys[:1])
        or _is_visit_token(key, text)
        or (key.lower().endswith(_ROUTER_KEYS) and text.isidentifier())
    )


def _is_visit_token(key: str, text: str) -> bool:
    """
    >>> _is_visit_token("csrfToken", "9f8a7b6c5d"), _is_visit_token("session", "Morning")
    (True, False)
    """
    is_opaque = is_token(text) or (len(text) >= _LONGER_THAN_A_NAME and not is_prose(text))
    return is_opaque and _VISIT_KEY.search(key) is not None


def _is_a_timing(text: str) -> bool:
    is_a_moment = len(text) <= _MAX_TIMING and any(time.has_seconds for time in times_in(text, 0))
    return is_a_moment or _DURATION.fullmatch(text) is not None


def is_about_routing(datum: Datum) -> bool:
    """Whether the keys say that the value describes the request. ``pageProps`` does not."""
    return datum.role == MINOR or any(map(_ROUTING_KEY.search, datum.keys[-2:]))


def is_made_of(text: str, words: set[str]) -> bool:
    """
    >>> is_made_of('__PAGE__?{"ref":"home"}', {"ref", "home"}), is_made_of("ref 7", {"ref"})
    (True, False)
    """
    found = words_in(_DUNDER.sub("", decoded(text))) if len(text) <= _MAX_ECHO else {""}
    return found <= words and bool(found or _DUNDER.match(text))


def steady_keys(keys: Keys, words: set[str]) -> Keys:
    """A path with a mark for each key that was generated, or made from the route.

    >>> steady_keys(("cache", "$f45QxVteEmhm401c", "/p/12", "priceWithoutTaxes"), {"p", "12"})
    ('cache', '*', '*', 'priceWithoutTaxes')
    """
    return tuple("*" if is_generated(key) or _is_route(key, words) else key for key in keys)


def _is_route(key: str, words: set[str]) -> bool:
    return bool(_ROUTE_PATTERN.fullmatch(key)) or ("/" in key and is_made_of(key, words))
