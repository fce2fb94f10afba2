"""Session ids, which a site writes into all its links for a visitor who has no cookie.

A name such as ``sid`` may as well be a story's id, so a session id is known by what carries it.
"""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from weakref import WeakKeyDictionary

from cachetools import cached

from canonbot.core.content.blocks import BlockList
from canonbot.core.content.scripts import NOTE, texts_of
from canonbot.core.tokens import LONG_TOKEN, is_token
from canonbot.core.urls import Address, Param, split

_OF_A_PLATFORM = r"(?i:jsessionid|phpsessid|aspsessionid\w{0,9})=[\w.,!%+-]+"
_NEARLY_ALL = 0.9
_MIN_LINKS = 3
_MAX_SESSIONS = 4


# A page is compared several times.
@cached(WeakKeyDictionary[BlockList, tuple[str, ...]](), key=lambda page: page)
def sessions_in(page: BlockList) -> tuple[str, ...]:
    """Each token that nearly all links carry, in the menus or the content, as ``name=value``.

    A token in the page's own address may choose what the links lead to, as a commit's hash does. It
    is a session id only if a script's source carries it too, or a menu's link to the home page.
    """
    in_content, asked_for = _carried_by_nearly_all(page.own_links), set(Address.of(page.url).params)
    # Reading the menus takes a parse, and most have too few parameters for that to matter.
    markup = page.boilerplate
    with_params = markup.count("=") - markup.count('="')
    menus_may_carry = with_params >= max(_MIN_LINKS, _NEARLY_ALL * markup.count('href="/'))
    in_menus = _carried_by_nearly_all(page.menu_links if menus_may_carry else ())
    found = (in_menus | in_content) & params_of(texts_of(page.scripts, NOTE)).keys()
    found |= {p for p in in_menus if p not in asked_for or _is_carried_home(p, page)}
    if len(page.own_links) > _MIN_LINKS:
        found |= in_content - asked_for
    return tuple(sorted(f"{name.removeprefix(';')}={value}" for name, value in found))[
        :_MAX_SESSIONS
    ]


def _carried_by_nearly_all(links: Collection[str]) -> set[Param]:
    enough = max(_MIN_LINKS, _NEARLY_ALL * len(links))
    return {
        (name, value)
        for (name, value), count in params_of(links).items()
        if count >= enough and len(value) >= LONG_TOKEN and any(map(is_token, value.split(".")))
    }


def _is_carried_home(param: Param, page: BlockList) -> bool:
    """Not on ``/?doc=...`` itself, where the token may be all that chooses the page."""
    carriers = (link for link in map(Address.of, page.menu_links) if param in link.params)
    is_at_home = Address(*split(page.url)[:2]).is_home
    return not is_at_home and any(link.without([param[0]]).is_home for link in carriers)


def params_of(links: Collection[str]) -> Counter[Param]:
    """How many of the links carry each parameter."""
    return Counter(param for link in links if "=" in link for param in set(Address.of(link).params))


def without_sessions(value: str, sessions: tuple[str, ...]) -> str:
    """
    >>> without_sessions("/a;jsessionid=7?basket=x1&sid=2", ("basket=x1",))
    '/a?sid=2'
    """
    return _pattern_for(sessions).sub(r"\1", value)


@lru_cache(maxsize=16)
def _pattern_for(sessions: tuple[str, ...]) -> re.Pattern[str]:
    """Before another parameter, the "&" after it goes. Else the separator before it does."""
    one = "|".join([_OF_A_PLATFORM, *map(re.escape, sessions)])
    return re.compile(rf"([?&])(?:{one})&|[?&;](?:{one})(?![\w.%-])")
