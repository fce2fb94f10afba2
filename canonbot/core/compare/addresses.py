"""What is claimed of two pages' addresses, and which parts of them the pages may repeat."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from itertools import product

from canonbot.core.addresses import decoded
from canonbot.core.compare.echoes import Echoes
from canonbot.core.compare.pagination import are_different_parts
from canonbot.core.compare.ties import Tie, is_vouched_for
from canonbot.core.tokens import LONG_TOKEN, is_hex_id
from canonbot.core.urls import Param
from canonbot.core.words import has_digit, words_in

# These are added by whoever links to a page, and not by the site.
_TRACKING = ("utm_", "gclid=", "fbclid=", "msclkid=", "mc_cid=", "mc_eid=", "_ga=", "_gl=")
_MIN_CARRYING_LINKS = 3
_MIN_SHORT_ID = 7
_MAX_PARAMS = 8


class AddressPair:
    """Without a tie, far less counts as an echo: any part of an address may choose the content."""

    def __init__(self, this: Echoes, other: Echoes, tie: Tie, idle: Collection[str] = ()) -> None:
        """``idle`` names the parameters that are known to leave a page as it is."""
        self._this, self._other = this, other
        self.tie = tie
        self.idle = idle
        self.is_vouched = is_vouched_for(this.url, other.url, tie)
        self.are_parts = are_different_parts(this.address, other.address)
        """They are two pages of one list."""
        self.shared = set(this.params) & set(other.params)
        self.differing = set(this.params) ^ set(other.params)

    @cached_property
    def handed_on(self) -> set[Param]:
        """The parameters of either address that are echoes wherever a link repeats them.

        One that links hand on may choose what they lead to, as ``version=1.0`` does. So it takes a
        tie, proof that it is idle, a tracker's name, or a session id of that name that the other
        page got unasked.
        """
        found = set()
        for side, opposite in ((self._this, self._other), (self._other, self._this)):
            for name, value in set(side.params) - self.shared:
                is_claimed = self.tie is not Tie.NONE and name not in dict(opposite.params)
                if (
                    is_claimed
                    or _is_tracking(name)
                    or name in self.idle
                    or opposite.has_session(name)
                ):
                    found.add((name, value))
        return found

    @cached_property
    def handed_on_to_downloads(self) -> set[Param]:
        """A parameter that only downloads carry chooses the file, as in ``setup.zip?os=mac``."""
        carried = self._this.carried_to_pages | self._other.carried_to_pages
        return {
            param
            for param in self.handed_on
            if _is_tracking(param[0]) or carried[param] >= _MIN_CARRYING_LINKS
        }

    @cached_property
    def toggled(self) -> set[str]:
        """The parameters in which two addresses of one path differ, unless they hold a number."""
        if self._this.path != self._other.path or self.are_parts:
            return set()
        numbered = [name for name, value in self.differing if has_digit(value)]
        return {name for name, _ in self.differing if numbered.count(name) < 2}

    @cached_property
    def is_choice(self) -> bool:
        """Whether the addresses have one shape and other values, as two records' would."""
        this, other = self._this, self._other
        if self.short_id:
            return False
        names = Counter(name for name, _ in self.differing - self.handed_on)
        if max(names.values(), default=0) > 1:
            return True
        if len(this.segments) != len(other.segments):
            return False
        # Paths that differ in their first step and again later are two routes, not two records.
        differ_later = this.segments[1:] != other.segments[1:]
        return differ_later == (this.segments[:1] == other.segments[:1])

    @cached_property
    def short_id(self) -> str:
        """A long id that both addresses hold, of which one may spell only the start.

        >>> from canonbot.core.content.blocks import BlockList
        >>> long = Echoes(BlockList("http://h/ci/86c2de823f17ab0e5d4c9"))
        >>> short = Echoes(BlockList("http://h/ci/86c2de8"))
        >>> AddressPair(long, short, Tie.NONE).short_id
        '86c2de8'
        """
        for ids in product(_possible_ids(self._this), _possible_ids(self._other)):
            short, long = sorted(ids, key=len)
            if long.startswith(short) and len(long) >= LONG_TOKEN and is_hex_id(long):
                others = self.differing - self.handed_on
                return short if all(value.startswith(short) for _, value in others) else ""
        return ""

    def shortened(self, text: str) -> str:
        """The text with the addresses' id in its short form."""
        short = self.short_id
        return re.sub(rf"\b{short}[0-9a-f]*\b", short, text) if short else text

    def bare(
        self, link: str, side: Echoes, handed_on: set[Param], idle: Collection[str] = ()
    ) -> tuple[str, ...]:
        """The parts of a link, without those that it takes from its page's address."""
        start, _, fragment = self.shortened(decoded(link)).partition("#")
        path, *params = start.replace("?", "&").replace(";", "&").split("&")
        echoes = {(name.removeprefix(";"), value) for name, value in handed_on}
        is_one_name = not self.is_choice or self._this.segments[-1:] == self._other.segments[-1:]
        if self.is_vouched and is_one_name and path == side.path:
            path = ""
        pairs = (param.partition("=")[::2] for param in filter(None, params))
        kept = ("=".join(pair) for pair in pairs if pair not in echoes and pair[0] not in idle)
        return path, *sorted(kept), fragment

    def words_of(self, side: Echoes, are_all_echoes: bool) -> set[str]:
        """The words of a page's address that its data may repeat.

        >>> from canonbot.core.content.blocks import BlockList
        >>> this = Echoes(BlockList("http://h/p/oak-desk?size=xl&utm_id=7"))
        >>> other = Echoes(BlockList("http://h/p/12"))
        >>> sorted(AddressPair(this, other, Tie.NONE).words_of(this, False))
        ['7', 'id', 'utm']
        """
        if are_all_echoes or self.short_id:
            return words_in(" ".join([*side.segments, *map(" ".join, side.params)]))
        return words_in(" ".join(map(" ".join, self.handed_on.intersection(side.params))))


def _is_tracking(name: str) -> bool:
    return f"{name}=".startswith(_TRACKING)


def _possible_ids(side: Echoes) -> list[str]:
    parts = [*side.segments[-1:], *dict(side.params[:_MAX_PARAMS]).values()]
    return [part for part in parts if len(part) >= _MIN_SHORT_ID]


def growth(path: str, other_path: str) -> str:
    """The first step by which one path goes on from the folder of the other; empty if none does.

    >>> growth("/legal/partner.test/terms/", "/legal/index.html")
    'partner.test/'
    """
    short, long = sorted((path[: path.rfind("/") + 1] for path in (path, other_path)), key=len)
    return "".join(long[len(short) :].partition("/")[:2]) if long.startswith(short) else ""
