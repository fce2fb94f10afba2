"""How strong the claim is that two pages are one, and what it excuses."""

import re
from enum import Enum

from canonbot.core.pages import Page
from canonbot.core.urls import Address, Ignored, split

PRINT = re.compile(
    r"\W{0,4}\b(?:print(?:able|er.friendly)?|druck(?:en|ansicht|version)?|imprimer|imprimir)\b"
    r"(?: (?:view|version|page))?\W{0,4}",
    re.IGNORECASE,
)
_BETWEEN_WORDS = re.compile(r"_|(?<=[a-z])(?=[A-Z])")


class Tie(Enum):
    """What claims that two pages are one. The weaker the claim, the stricter the match."""

    NONE = "none"
    ADDRESS = "address"
    """Their URLs are equal but for a step ``print``, or the user's own rules say so."""
    DECLARES = "declares"
    """The first declares the second."""
    DECLARED = "declared"
    SIBLINGS = "siblings"
    """Both declare one target, and it is not the home page."""


def tie_between(page: Page, other: Page, ignored: Ignored) -> Tie:
    if page.target == other.key != page.key:
        return Tie.DECLARES
    if other.target == page.key != other.key:
        return Tie.DECLARED
    if page.target == other.target != "" and not Address.of(page.target).is_home:
        return Tie.SIBLINGS
    own, others = _without_print(page.key, ignored), _without_print(other.key, ignored)
    return Tie.ADDRESS if own == others else Tie.NONE


def _without_print(key: str, ignored: Ignored) -> str:
    """``/tea/print`` and ``/print/tea`` name ``/tea``, as a declaration would."""
    return f"{ignored.normalise(key)}/".replace("/print/", "/")


def is_a_print_view(url: str) -> bool:
    """
    >>> [is_a_print_view(f"http://print.test{path}") for path in ("/a?view=print", "/prints")]
    [True, False]
    """
    words = _BETWEEN_WORDS.sub("-", url.split("/", 3)[-1])
    return PRINT.search(words) is not None


def may_match(page: Page, other: Page, tie: Tie) -> bool:
    """Many addresses answer "OK" or ``[]``, so a tiny body matches only under a declaration."""
    return not (page.tiny or other.tiny) or tie in (Tie.DECLARES, Tie.DECLARED)


def is_vouched_for(url: str, other_url: str, tie: Tie) -> bool:
    """Whether one page names the other, or the user equates them.

    Declaring the home page from elsewhere is the commonest mistake, so it vouches for nothing.
    """
    if tie not in (Tie.DECLARES, Tie.DECLARED):
        return tie is Tie.ADDRESS
    source, target = (url, other_url) if tie is Tie.DECLARES else (other_url, url)
    return not Address.of(target).is_home or Address(*split(source)[:2]).is_home


def excuses_scripts(page: Page, other: Page, tie: Tie) -> bool:
    """A framework's bookkeeping may differ only under a tie, between pages with real text."""
    is_tied = tie is Tie.SIBLINGS or is_vouched_for(page.key, other.key, tie)
    return is_tied and _has_real_text(page) and _has_real_text(other)


def _has_real_text(page: Page) -> bool:
    assert page.content is not None
    return not page.content.thin and not page.json


def agree_in_scripts_and_title(page: Page, other: Page, tie: Tie) -> bool:
    """Whether the scripts and titles of two pages allow a match by fingerprint alone."""
    assert page.content is not None and other.content is not None
    titles = {page.content.title, other.content.title} - {""}
    same_title = len(titles) < 2 or is_vouched_for(page.key, other.key, tie)
    mine, theirs = page.content, other.content
    return same_title and (mine.scripts, mine.props) == (theirs.scripts, theirs.props)
