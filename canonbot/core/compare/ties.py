"""How strong the claim is that two pages are one, and what it excuses."""

from canonbot.core.compare.pagediff import Tie
from canonbot.core.pages import Page
from canonbot.core.urls import Address, Ignored, split


def tie_between(page: Page, other: Page, ignored: Ignored) -> Tie:
    if page.target == other.key != page.key:
        return Tie.DECLARES
    if other.target == page.key != other.key:
        return Tie.DECLARED
    if page.target and page.target == other.target and not Address.of(page.target).is_home:
        return Tie.SIBLINGS
    same_address = ignored.normalise(page.key) == ignored.normalise(other.key)
    return Tie.ADDRESS if same_address else Tie.NONE


def may_match(page: Page, other: Page, tie: Tie) -> bool:
    """Many addresses answer "OK" or ``[]``, so a tiny body matches only under a declaration."""
    return not (page.tiny or other.tiny) or tie in (Tie.DECLARES, Tie.DECLARED)


def excuses_scripts(page: Page, other: Page, tie: Tie) -> bool:
    """Executable scripts may differ only under a tie, between pages with real text.

    Declaring the home page from elsewhere is the commonest mistake, so it excuses no script.
    """
    if tie in (Tie.DECLARES, Tie.DECLARED):
        source, target = (page, other) if tie is Tie.DECLARES else (other, page)
        if Address.of(target.key).is_home and not Address(*split(source.key)[:2]).is_home:
            return False
    return tie is not Tie.NONE and all(p.content and not p.content.thin for p in (page, other))
