"""How the addresses of two pages differ, and which of those differences a page may hand on."""

import re
from functools import cached_property

from canonbot.core.addresses import decoded
from canonbot.core.compare.echoes import Echoes
from canonbot.core.content.elements import is_a_file
from canonbot.core.tokens import is_hex_id
from canonbot.core.urls import Address, Param
from canonbot.core.words import words_in

# These are added by whoever links to a page, and not by the site.
_TRACKING = re.compile(r"utm_|(?:g|fb|d|ms|tt|y)clk?id$|mc_[ce]id$|_ga$|_gl$")
_MIN_CARRYING_LINKS = 3
_MIN_TELLING_ID = 7


class AddressPair:
    """Without a tie, far less counts as an echo: any part of an address may choose the content."""

    def __init__(self, this: Echoes, other: Echoes, is_tied: bool, is_vouched: bool) -> None:
        self._sides = (this, other)
        self._is_tied = is_tied
        self._is_vouched = is_vouched

    @cached_property
    def handed_on(self) -> set[Param]:
        """The parameters of either address that are echoes wherever a link repeats them.

        One that links hand on may choose what they lead to, as ``version=1.0`` does. So it takes a
        tie, or a session id of that name which the other page was given unasked.
        """
        found = set()
        for side, opposite in (self._sides, self._sides[::-1]):
            names = {name for name, _ in opposite.params}
            for name, value in set(side.params) - set(opposite.params):
                # Two values of one parameter are a choice.
                is_idle = name not in names or _TRACKING.match(name)
                if (self._is_tied and is_idle) or opposite.has_session(name):
                    found.add((name, value))
        return found

    def differ_as_the_pages_do(self, link: str, other_link: str) -> bool:
        """Whether two links differ only in parameters in which their pages' addresses differ."""
        this, other = (side.address for side in self._sides)
        names = [name for name, _ in set(this.params) ^ set(other.params)]
        mine, theirs = (Address.of(url).without(names) for url in (link, other_link))
        return mine._replace(origin="") == theirs._replace(origin="")

    @cached_property
    def _handed_on_to_downloads(self) -> set[Param]:
        """A parameter that only downloads carry chooses the file, as in ``setup.zip?os=mac``."""
        return {
            param
            for side in self._sides
            for param in self.handed_on.intersection(side.params)
            if _TRACKING.match(param[0]) or side.links_to_pages_with(param) >= _MIN_CARRYING_LINKS
        }

    @cached_property
    def is_choice(self) -> bool:
        """Whether the addresses have one shape and other values, as two records' would."""
        this, other = self._sides
        mine, theirs = (dict(set(side.params) - self.handed_on) for side in self._sides)
        if any(theirs.get(name, value) != value for name, value in mine.items()):
            return not self.short_id
        if len(this.segments) != len(other.segments):
            return False
        differing = [i for i, word in enumerate(this.segments) if word != other.segments[i]]
        return bool(differing) and (len(differing) == 1 or differing[0] > 0) and not self.short_id

    @cached_property
    def short_id(self) -> str:
        """An id that both addresses hold, of which one may spell only the start."""
        mine, theirs = ([*s.segments[-1:], *(v for _, v in s.params)] for s in self._sides)
        for pair in ((a, b) for a in mine[:9] for b in theirs[:9]):
            short, long = sorted(pair, key=len)
            is_telling = len(short) >= _MIN_TELLING_ID or (self._is_vouched and short != long)
            if short and is_telling and long.startswith(short) and is_hex_id(long):
                return short if self._differ_only_in(short) else ""
        return ""

    def _differ_only_in(self, short: str) -> bool:
        mine, theirs = ({p for p in s.params if not p[1].startswith(short)} for s in self._sides)
        return mine - self.handed_on == theirs - self.handed_on

    def lead_to_one_place(self, link: str, other_link: str, is_download: bool) -> bool:
        """Whether two links differ only by what they take from their pages' addresses."""
        this, other = self._sides
        handed_on = self._handed_on_to_downloads if is_download else self.handed_on
        return self._parts(link, this, handed_on) == self._parts(other_link, other, handed_on)

    def _parts(self, link: str, side: Echoes, handed_on: set[Param]) -> tuple[str, list[str], str]:
        start, _, fragment = decoded(link).partition("#")
        if self.short_id and (not is_a_file(start) or len(self.short_id) >= _MIN_TELLING_ID):
            start = re.sub(rf"\b{self.short_id}[0-9a-f]*\b", self.short_id, start)
        path, *params = start.replace("?", "&").replace(";", "&").split("&")
        echoes = {f"{name.removeprefix(';')}={value}" for name, value in handed_on}
        this, other = self._sides
        is_one_name = not self.is_choice or this.segments[-1:] == other.segments[-1:]
        if self._is_vouched and is_one_name and path == side.path:
            path = ""
        kept = (param for param in params if param and not {param, f"{param}="} & echoes)
        return path, sorted(kept), fragment

    def words_of(self, side: Echoes, are_all_echoes: bool) -> set[str]:
        """The words of a page's address that its data may repeat.

        >>> this, other = Echoes("http://h/p/oak-desk?size=xl&utm_id=7"), Echoes("http://h/p/12")
        >>> sorted(AddressPair(this, other, False, False).words_of(this, False))
        ['7', 'id', 'utm']
        """
        echoes = (p for p in side.params if p in self.handed_on or _TRACKING.match(p[0]))
        parts = [part for param in echoes for part in param]
        if are_all_echoes or self.short_id:
            parts = [*side.segments, *(part for param in side.params for part in param)]
        return words_in(" ".join(parts))
