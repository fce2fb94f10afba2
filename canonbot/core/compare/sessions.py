"""Session ids, which a site writes into all its links for a visitor who has no cookie.

A name such as ``sid`` may as well be a story's id, so a session id is known by what carries it.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from canonbot.core.content.blocks import BlockList
from canonbot.core.tokens import LONG_TOKEN, is_token
from canonbot.core.urls import Address, Param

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

    Links in the content are weaker evidence, unless the source of a script carries the token too.
    If the page's own address has it, it may choose what they lead to, as a commit's hash does.
    """
    in_sources = params_of(block_list.script_sources)
    asked_for = Address.of(block_list.url).params
    has_many_links = len(block_list.own_links) >= _MIN_LINKS_IN_CONTENT
    found = [*_carried_by_nearly_all(block_list.menu_links)]
    for param in _carried_by_nearly_all(block_list.own_links):
        if param in in_sources or (has_many_links and param not in asked_for):
            found.append(param)
    return sorted({f"{name.removeprefix(';')}={value}" for name, value in found})[:_MAX_SESSIONS]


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
