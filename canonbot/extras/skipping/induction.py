"""Proposing URL rules from pairs of addresses with one content, and deciding when to trust them.

A rule needs enough ``evidence``, and no counter-example among the pages seen lately.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from cachetools import LRUCache

from canonbot.core.urlrules.records import ACTIVE, RuleRecord
from canonbot.core.urlrules.rules import ANY, Rule
from canonbot.core.urls import Address, Param, site_of
from canonbot.core.words import has_digit
from canonbot.extras.skipping.evidence import AgreeingPair, RuleEvidence
from canonbot.extras.skipping.rules import UrlRules

_WINDOW = 20_000
_MEMBERS = 6
_MAX_PARAMS = 8
_MAX_SEGMENTS = 12


@dataclass(frozen=True)
class Proposal:
    rule: Rule
    open: dict[str, str]
    """The address's value for each ``*`` in the rule's scope."""
    removed: str
    """Its value for what the rule removes."""
    any_value: bool
    """The rule removes that whatever its value."""

    @property
    def opens_a_name(self) -> bool:
        """True if /about is taken for any page under /*, and false for /page-2 or /7."""
        return self.rule.path.rstrip("/").endswith(ANY) and not has_digit(self.open["/"])


class ItemClass(NamedTuple):
    """Within a group, pages with equal values gave the same items."""

    callback: str = ""
    first: str = ""
    """The first page that gave these items to that callback; empty if it gave none."""


class Induction:
    def __init__(self, rules: UrlRules) -> None:
        self._rules = rules
        self._content_name = rules.notices.content_of
        """Names the content of a group. Groups with one name count once as evidence."""
        self._window: deque[tuple[str, str, ItemClass | None]] = deque(maxlen=_WINDOW)
        self._members: LRUCache[tuple[str, ItemClass | None], dict[str, bool]] = LRUCache(_WINDOW)
        """A few pages of each group and class, with whether the spider read them."""
        self._tallies: LRUCache[Rule, RuleEvidence] = LRUCache(5_000)
        self._joined: LRUCache[str, str] = LRUCache(_WINDOW)
        self._seen: LRUCache[str, bool] = LRUCache(_WINDOW)
        self._served: LRUCache[tuple[str, str], int] = LRUCache(_WINDOW)
        """For each origin and path, how many new contents it has served."""
        self._settled: set[Rule] = set()
        """The proposals that were accepted or refuted, and so need no more evidence."""

    def content_of(self, group: str) -> str:
        while (joined := self._joined.get(group)) is not None:
            group = joined
        return group

    def join(self, group: str, other: str) -> None:
        """Count two groups as one content from now on."""
        group, other = self.content_of(group), self.content_of(other)
        if group != other:
            self._joined[group] = other

    def observe(
        self,
        key: str,
        group: str,
        items: ItemClass | None,
        partners: tuple[str, ...] = (),
        was_read: bool = True,
    ) -> list[RuleRecord]:
        """Note a fetched page, and return the rules that it completes the proof of.

        ``partners`` are known to agree with it, beside its group.
        A page whose ``items`` are not known can refute a rule, but cannot support one. One that
        the spider has not read may be given the class of a page with the very same bytes.
        """
        members = self._members.get((group, items), {})
        if key in members and (members[key] or not was_read):
            return []
        members.pop(key, None)
        self._window.append((key, group, items if was_read else None))
        self._members[group, items] = dict([*members.items()][: _MEMBERS - 1], **{key: was_read})
        tool_moment = self._tool_moment(key, group, is_tool=bool(partners))
        if items is None or not (members or partners):
            return []
        content = self._content_name(self.content_of(group))
        proven: list[RuleRecord] = []
        for other in dict.fromkeys((*members, *partners)):
            both_read = was_read and members.get(other, True)
            for proposal in proposals(key, other):
                opened = tuple(proposal.open.values())
                pair = AgreeingPair(key, content, opened, proposal.removed, both_read)
                proven += self._add_pair(proposal, pair, other, tool_moment)
        return proven

    def _add_pair(
        self, proposal: Proposal, pair: AgreeingPair, other: str, tool_moment: int | None
    ) -> Iterator[RuleRecord]:
        """Yields the rule if the pair makes its evidence enough, and nothing refutes it."""
        rule = proposal.rule
        if rule in self._settled or self._rules.knows(rule):
            return
        tally = self._tallies.setdefault(rule, RuleEvidence(proposal.any_value))
        if not (tally.add(pair, other, tool_moment) or self._needs_no_more(proposal, tally)):
            return
        self._settled.add(rule)
        del self._tallies[rule]
        if not self._has_counter_example(rule):
            yield RuleRecord(rule, ACTIVE, "learned", tally.pairs, tally.examples)

    def _needs_no_more(self, proposal: Proposal, tally: RuleEvidence) -> bool:
        """Two pages are too few to speak for all the named pages of a folder."""
        if not self._rules.is_idle_elsewhere(proposal.rule) or proposal.opens_a_name:
            return False
        return tally.suffices_for_a_known_parameter()

    def _tool_moment(self, key: str, group: str, is_tool: bool) -> int | None:
        """For a tool page, how many contents its path has served. Any other page adds its own."""
        address = Address.of(key)
        path, content = (address.origin, address.path), self._content_name(group)
        if is_tool:
            return self._served.get(path, 0)
        if address.params and content not in self._seen:
            self._seen[content] = True
            self._served[path] = self._served.get(path, 0) + 1
        return None

    def _has_counter_example(self, rule: Rule) -> bool:
        """Whether it equates two recent pages with different contents, or with different items."""
        first: dict[object, tuple[str, object]] = {}

        def differs(alike: object, key: str, found: object) -> bool:
            other, expected = first.setdefault(alike, (key, found))
            return found != expected and other != key

        for key, group, items in self._window:
            if rule.site not in key or site_of(key) != rule.site:  # the first test is far quicker
                continue
            address = Address.of(key)
            form = rule.apply(address) or address
            if differs(form, key, self.content_of(group)):
                return True
            if items is not None and differs((form, group, items.callback), key, items):
                return True
        return False


def proposals(key: str, other: str) -> Iterator[Proposal]:
    """Every rule that would equate two addresses which differ in one way.

    >>> [str(found.rule) for found in proposals("http://h/print/7", "http://h/doc/7")]
    ['h/print/{x} is /doc/{x}']
    """
    a, b = Address.of(key), Address.of(other)
    if (a.origin, a.route) != (b.origin, b.route) or ANY in key + other:
        return
    if max(len(a.params), len(b.params)) > _MAX_PARAMS or key.count("/") > _MAX_SEGMENTS:
        return
    if a == b:
        return
    if a.path == b.path:
        yield from _idle_params(site_of(key), a, b)
    elif a.params == b.params:
        longer, shorter = sorted((a, b), key=lambda x: (len(x.path), x.path), reverse=True)
        yield from _aliases(site_of(key), longer, shorter)


def _idle_params(site: str, a: Address, b: Address) -> Iterator[Proposal]:
    names = {name for name, _ in set(a.params) ^ set(b.params)}
    rest = a.without(names).params
    own = [tuple(p for p in address.params if p[0] in names) for address in (a, b)]
    removed, fewer = sorted(own, key=len, reverse=True)
    if len(names) > 1 and not dict(fewer).keys() < dict(removed).keys():
        return  # two spellings of one choice, such as "before 5" and "after 4"
    idles = [(tuple((name, ANY) for name, _ in removed), True)]
    if not all(own):
        idles.append((removed, False))
    for (idle, any_value), path, beside in product(idles, scopes(a.path), _contexts(rest)):
        left_open = {name: dict(rest)[name] for name, value in beside if value == ANY}
        if path != a.path:
            left_open["/"] = _wild_segments(path, a.path)
        yield Proposal(Rule(site, path, idle, beside), left_open, repr(removed), any_value)


def scopes(path: str) -> list[str]:
    """The path patterns that a rule may have, the narrowest first.

    >>> scopes("/shop/7/reviews")
    ['/shop/7/reviews', '/shop/*/reviews', '/shop/*/*']
    >>> scopes("/kettle/page-2")
    ['/kettle/page-2', '/*/page-2', '/kettle/*']
    """
    segments = path.split("/")
    numbered = [ANY if has_digit(segment) else segment for segment in segments]
    last = max((index for index, segment in enumerate(numbered) if segment), default=0)
    wider = [*numbered[:last], ANY, *numbered[last + 1 :]] if last else numbered
    patterns = [path, "/".join(numbered), "/".join(wider)]
    if last > 1 and not segments[last].isdigit():  # the same ending below many pages
        patterns.insert(1, "/".join([*numbered[: last - 1], ANY, *segments[last:]]))
    return list(dict.fromkeys(patterns))


def _wild_segments(pattern: str, path: str) -> str:
    """What stands for the last ``*``: /shop/*/* needs several endings, not just several shops."""
    pairs = zip(pattern.split("/"), path.split("/"), strict=True)
    return [segment for wanted, segment in pairs if wanted == ANY][-1]


def _contexts(params: tuple[Param, ...]) -> list[tuple[Param, ...]]:
    """The other parameters: all fixed, all open, one open, one fixed.

    >>> _contexts((("id", "7"),))
    [(('id', '7'),), (('id', '*'),)]
    """
    opened = tuple((name, ANY) for name, _ in params)
    positions = range(len(params))
    one_open = [(*params[:i], opened[i], *params[i + 1 :]) for i in positions]
    one_fixed = [(*opened[:i], params[i], *opened[i + 1 :]) for i in positions]
    return list(dict.fromkeys([params, opened, *one_open, *one_fixed]))


def _aliases(site: str, source: Address, target: Address) -> Iterator[Proposal]:
    old, new = source.path.split("/"), target.path.split("/")
    # In /shop/7/kettle and /s/7/kettle, the variables are "7" and "kettle": numbers, and the last.
    shared = [segment for segment in dict.fromkeys(filter(None, old)) if segment in new]
    varying = list(dict.fromkeys([*filter(has_digit, shared), *shared[-1:]]))
    if any(old.count(segment) > 1 for segment in varying):
        return
    names = {segment: f"{{x{index or ''}}}" for index, segment in enumerate(varying)}
    beside = tuple((name, ANY) for name, _ in source.params)
    left_open = {"/": "/".join(varying)} if varying else {}
    rule = Rule(site, _path_with(names, old), (), beside, _path_with(names, new))
    yield Proposal(rule, left_open, "", False)

    # A segment with digits that only one side has may be a session's id.
    tokens = [segment for segment in filter(has_digit, old) if segment not in new]
    if tokens:
        path = _path_with(names | dict.fromkeys(tokens, ANY), old)
        same_as = _path_with(dict.fromkeys(filter(has_digit, new), "-") | names, new)
        yield Proposal(Rule(site, path, (), beside, same_as), left_open, "/".join(tokens), True)


def _path_with(replacements: dict[str, str], segments: list[str]) -> str:
    return "/".join(replacements.get(segment, segment) for segment in segments)
