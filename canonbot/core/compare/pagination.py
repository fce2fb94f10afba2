"""Telling from their addresses that two pages are parts of one list."""

import re

from canonbot.core.urls import Address
from canonbot.core.words import has_digit

_PAGE_PARAM = re.compile(r"^p$|pag|^pg|offset|^start|^from|^skip|cursor|^after|seite", re.I)
_PAGE_IN_PATH = re.compile(r"[/_-](?:pages?|p|seite|pagina)[/_-]?(\d+)(?=/?$|\.\w+$)", re.I)
# With a number, as in order=17, it may name a purchase.
_SORTING = re.compile(
    r"(?:\w+_)?(?:sort[_-]?(?:by|order)?=.*|order[_-]?(?:by|ing)?=\D+|\w+=(?:asc|desc))", re.I
)
_SHORTEST_CURSOR = 12


def position_beside(page: Address, other: Address) -> str:
    """The number, offset or cursor that makes ``page`` another part of the same list, if any.

    >>> position_beside(Address.of("/blog/page/3"), Address.of("/blog"))
    '3'
    """
    for name, value in sorted(set(page.params) - set(other.params)):
        if _PAGE_PARAM.search(name) and (has_digit(value) or len(value) >= _SHORTEST_CURSOR):
            may_be_a_short_link = name == "p" or other.params
            return "" if may_be_a_short_link and page.path != other.path else value
    numbered, its_own = (_PAGE_IN_PATH.findall(address.path) for address in (page, other))
    if not numbered or numbered == its_own:
        return ""
    stems = {_PAGE_IN_PATH.sub("", address.path).rstrip("/") for address in (page, other)}
    is_a_record = stems == {""} and "pag" not in page.path.lower()  # as /p/5 is
    return "" if len(stems) > 1 or is_a_record else str(numbered[0])


def are_different_parts(a: Address, b: Address) -> bool:
    """Page 0 or 1 is often the list's own address, so neither counts.

    >>> [are_different_parts(Address.of("/a"), Address.of(f"/a?page={n}")) for n in (1, 2)]
    [False, True]
    """
    return is_a_later_part(a, b) or is_a_later_part(b, a)


def is_a_later_part(page: Address, other: Address) -> bool:
    return position_beside(page, other) not in ("", "0", "1")


def is_sorted_otherwise(page: Address, other: Address) -> bool:
    """
    >>> is_sorted_otherwise(Address.of("/teas?sort=price"), Address.of("/teas"))
    True
    """
    added = list(map("=".join, set(page.params) - set(other.params)))
    return page.path == other.path and bool(added) and all(map(_SORTING.fullmatch, added))


def turn_of_page(link: Address, page: Address) -> str | None:
    """Which part of its own list a page links to; None if the link leads anywhere else.

    >>> page = Address.of("/list?ref=mail&page=2")
    >>> [turn_of_page(Address.of(f"/list?{q}"), page) for q in ("page=3&ref=mail", "page=3")]
    ['page=3', None]
    """
    differing = dict(set(link.params) ^ set(page.params))
    is_here = link.origin in ("", page.origin) and link.path == page.path
    if is_here and differing and all(map(_PAGE_PARAM.search, differing)):
        return "&".join(sorted(map("=".join, set(link.params) - set(page.params))))
    return None
