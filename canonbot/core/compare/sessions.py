"""Session ids, which a site writes into all its links for a visitor who has no cookie.

A name such as ``sid`` may as well be a story's id, so a session id is known by what carries it.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from canonbot.core.content.blocks import BlockList
from canonbot.core.content.scripts import NOTE
from canonbot.core.tokens import LONG_TOKEN, is_token
from canonbot.core.urls import Address, Param, split

_OF_A_PLATFORM = re.compile(
    r"(?:;|(?<=[?&]))(?:jsessionid|phpsessid|aspsessionid\w{0,9})=[\w.,!%+-]+", re.IGNORECASE
)
_LOOSE_SEPARATORS = re.compile(r"(?<=[?&])&+|(?<![?&;])[?&;]+(?=#|$)")
_NEARLY_ALL = 0.9
_MIN_LINKS = 3
_MIN_LINKS_IN_CONTENT = 4
_MAX_SESSIONS = 4


def sessions_in(block_list: BlockList) -> list[str]:
    """Each token that nearly all links carry, in the menus or in the content, as ``name=value``.

    A token in the page's own address may choose what the links lead to, as a commit's hash does. It
    is a session id only if a script's source carries it too, or a menu's link to the home page.
    """
    asked_for = Address.of(block_list.url).params
    in_sources = params_of(block_list.texts_of(NOTE))
    found = [
        param
        for param in _carried_by_nearly_all(block_list.menu_links)
        if param not in asked_for or param in in_sources or _is_carried_home(param, block_list)
    ]
    has_many_links = len(block_list.own_links) >= _MIN_LINKS_IN_CONTENT
    for param in _carried_by_nearly_all(block_list.own_links):
        if param in in_sources or (has_many_links and param not in asked_for):
            found.append(param)
    return sorted({f"{name.removeprefix(';')}={value}" for name, value in found})[:_MAX_SESSIONS]


def _is_carried_home(param: Param, block_list: BlockList) -> bool:
    """Not on ``/?doc=...`` itself, where the token may be all that chooses the page."""

    def is_home(url: str) -> bool:
        address = Address.of(url)
        return param in address.params and address.without([param[0]]).is_home

    is_at_home = Address(*split(block_list.url)[:2]).is_home
    return not is_at_home and any(map(is_home, block_list.menu_links))


def params_of(links: Collection[str]) -> Counter[Param]:
    """How many of the links carry each parameter."""
    return Counter(param for link in links if "=" in link for param in set(Address.of(link).params))


def _carried_by_nearly_all(links: Collection[str]) -> Iterator[Param]:
    enough = max(_MIN_LINKS, _NEARLY_ALL * len(links))
    for (name, value), count in params_of(links).items():
        if count >= enough and len(value) >= LONG_TOKEN and any(map(is_token, value.split("."))):
            yield name, value


def without_sessions(value: str, sessions: list[str]) -> str:
    """
    >>> without_sessions("/a;jsessionid=7?basket=x1&sid=2", ["basket=x1"])
    '/a?sid=2'
    """
    bare = _OF_A_PLATFORM.sub("", value)
    for session in sessions:
        if session in bare:
            bare = re.sub(rf"(?:;|(?<=[?&])){re.escape(session)}(?![\w.%-])", "", bare)
    return value if bare == value else _LOOSE_SEPARATORS.sub("", bare)
