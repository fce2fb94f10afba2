"""Session ids, which a site writes into all its links for a visitor who has no cookie.

A name such as ``sid`` may as well be a story's id, so a session id is known by what carries it.
"""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache

from canonbot.core.content.blocks import BlockList
from canonbot.core.content.scripts import NOTE
from canonbot.core.tokens import LONG_TOKEN, is_token
from canonbot.core.urls import Address, Param, split

_OF_A_PLATFORM = r"(?i:jsessionid|phpsessid|aspsessionid\w{0,9})=[\w.,!%+-]+"
_NEARLY_ALL = 0.9
_MIN_LINKS = 3
_MAX_SESSIONS = 4


def sessions_in(page: BlockList) -> tuple[str, ...]:
    """Each token in the content that nearly all links carry, as ``name=value``."""
    carried = params_of({block.value for block in page.blocks})
    tokens = [param for param in carried if _is_a_long_token(param[1])][:_MAX_SESSIONS]
    found = (param for param in tokens if _is_a_session(param, page))
    return tuple(f"{name.removeprefix(';')}={value}" for name, value in found)


def _is_a_long_token(value: str) -> bool:
    return len(value) >= LONG_TOKEN and any(map(is_token, value.split(".")))


def _is_a_session(param: Param, page: BlockList) -> bool:
    """A token in the page's own address may choose what the links lead to, as a commit's hash does.

    It is a session id only if a script's source carries it too, or a menu's link to the home page.
    """
    in_menus, in_content = (
        _count_if_nearly_all(param, x) for x in (page.menu_links, page.own_links)
    )
    if param in params_of(page.texts_of(NOTE)):
        return max(in_menus, in_content) >= _MIN_LINKS
    if param in Address.of(page.url).params:
        return in_menus >= _MIN_LINKS and _is_carried_home(param, page)
    return in_menus >= _MIN_LINKS or in_content > _MIN_LINKS


def _count_if_nearly_all(param: Param, links: Collection[str]) -> int:
    count = params_of(links)[param]
    return count if count >= _NEARLY_ALL * len(links) else 0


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
