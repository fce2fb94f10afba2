"""URL rules: which differences between addresses do not matter on a site.

A rule rewrites an address. Two addresses are equated when the rules take them to one form.

A new kind of rule is an optional field of ``Rule`` and of ``RuleEntry``. ``crawling/rulesfile.py``
reads it, and ``extras/skipping/proposals.py`` proposes it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Annotated, Any, Final, Literal

from msgspec import Meta, Struct, field, to_builtins

from canonbot.core.digests import short_digest
from canonbot.core.urls import Address, Param

ANY = "*"
ACTIVE: Final = "active"
REVOKED: Final = "revoked"
VERSION: Final = 1
"""Of ``rules.json``."""
VARIABLE = re.compile(r"\{(\w+)\}")

_MAX_REWRITES = 8

Status = Literal["active", "revoked"]


class Rule(Struct, frozen=True):
    site: str
    path: str
    """A pattern: ``*`` or ``{x}`` stands for one segment, and ``/**`` for every path."""
    idle: tuple[Param, ...] = ()
    """Parameters to remove, each at one value or at ``*``."""
    beside: tuple[Param, ...] | None = None
    """All the other parameters that the address must have; None for whatever it has."""
    same_as: str = ""
    """The path that this one is an alias of, with the same variables."""

    @property
    def id(self) -> str:
        """Stored, so its spelling is fixed: a new field may add to it only where it is set."""
        spelled = (
            f"Rule(site={self.site!r}, path={self.path!r}, idle={self.idle!r}, "
            f"beside={self.beside!r}, same_as={self.same_as!r})"
        )
        return short_digest(spelled)[:12]

    def apply(self, address: Address) -> Address | None:
        """The address rewritten, or None if the rule does not cover it.

        >>> str(Rule("h", "/print/{x}", same_as="/doc/{x}").apply(Address.of("http://h/print/7")))
        'http://h/doc/7'
        """
        found = _pattern(self.path).fullmatch(address.path)
        if found is None:
            return None
        rest = address.without(dict(self.idle))
        removed = address.without(dict(rest.params))
        if not (_fit(removed.params, self.idle) and _fit(rest.params, self.beside)):
            return None
        path = VARIABLE.sub(lambda name: found[name[1]], self.same_as)
        return rest._replace(path=path or address.path)

    @property
    def example(self) -> Address:
        """An address that it covers. The wildcards stay, so only another wildcard fits them."""
        params = tuple(sorted((*self.idle, *(self.beside or ()))))
        return Address(f"http://{self.site}", self.path, params)

    def __str__(self) -> str:
        if self.same_as:
            return f"{self.site}{self.path} is {self.same_as}"
        beside = f" beside {_show(self.beside)}" if self.beside else ""
        return f"{_show(self.idle)} is idle on {self.site}{self.path}{beside}"


class RuleRecord(Struct):
    """A rule with its standing and its evidence, as it is stored."""

    rule: Rule
    status: Status
    origin: str
    """learned, file or settings."""
    pairs: int = 0
    examples: list[tuple[str, str]] = []
    counter_example: tuple[str, str] | None = None


class _EvidenceEntry(Struct, omit_defaults=True):
    pairs: int = 0
    examples: list[tuple[str, str]] = []
    counter_example: tuple[str, str] | None = None


class RuleEntry(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """A rule as it stands in ``rules.json``."""

    id: str = ""
    says: str = ""
    status: Status | None = None
    site: Annotated[str, Meta(min_length=1)]
    path: Annotated[str, Meta(pattern="^/")]
    idle: dict[str, str] = {}
    beside: dict[str, str] | None = None
    same_as: Annotated[str, Meta(pattern="^/|^$")] = ""
    origin: str = ""
    evidence: _EvidenceEntry = field(default_factory=_EvidenceEntry)


@lru_cache(maxsize=4096)
def _pattern(path: str) -> re.Pattern[str]:
    r"""
    >>> print(_pattern("/**/{x}.htm").pattern)
    /.*/(?P<x>[^/]+)\.htm
    """
    wild = re.escape(path).replace(r"\*\*", ".*").replace(r"\*", "[^/]+")
    return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", wild))


def _fit(params: tuple[Param, ...], wanted: tuple[Param, ...] | None) -> bool:
    if wanted is None:
        return True
    values = dict(wanted)
    has_each_once = len(params) == len(values) == len(dict(params))
    return has_each_once and all(values.get(name) in (ANY, value) for name, value in params)


def _show(params: tuple[Param, ...]) -> str:
    return "&".join(map("=".join, params))


@lru_cache(maxsize=1024)
def normal_form(key: str, rules: tuple[Rule, ...]) -> tuple[str, tuple[Rule, ...]]:
    """The address after all rewriting, and the rules that changed it.

    >>> normal_form("http://h/a?id=1&ref=x", (Rule("h", "/**", (("ref", ANY),)),))[0]
    'http://h/a?id=1'
    """
    ordered = sorted(rules, key=lambda rule: -len(rule.idle))  # aliases of paths come last
    address = Address.of(key)
    used: list[Rule] = []
    for _ in range(_MAX_REWRITES):
        for rule in ordered:
            rewritten = rule.apply(address)
            if rewritten is not None and rewritten != address:
                address = rewritten
                used.append(rule)
                break
        else:
            break
    return str(address), tuple(used)


def is_implied(rule: Rule, others: tuple[Rule, ...]) -> bool:
    """Whether other rules of its site equate all that a learned rule does.

    >>> one, every = (Rule("h", "/a/*", (("view", value),), ()) for value in ("grid", ANY))
    >>> is_implied(one, (every,)), is_implied(every, (one,))
    (True, False)
    """
    before, after = str(rule.example), str(rule.apply(rule.example))
    return normal_form(before, others)[0] == normal_form(after, others)[0]


def describe_rules(records: Collection[RuleRecord]) -> list[dict[str, Any]]:
    """The entries of ``rules.json``."""
    entries = sorted(map(_entry, _without_implied(records)), key=lambda e: (e.site, e.says))
    return list(to_builtins(entries))


def _without_implied(records: Collection[RuleRecord]) -> Iterator[RuleRecord]:
    """Leave out each learned rule that the remaining active ones imply."""
    rules: defaultdict[tuple[str, Status], list[Rule]] = defaultdict(list)
    for record in records:
        rules[record.rule.site, record.status].append(record.rule)
    for record in records:
        others = rules[record.rule.site, record.status]
        others.remove(record.rule)
        is_learned = (record.status, record.origin) == (ACTIVE, "learned")
        if not (is_learned and is_implied(record.rule, tuple(others))):
            others.append(record.rule)
            yield record


def _entry(record: RuleRecord) -> RuleEntry:
    rule = record.rule
    return RuleEntry(
        id=rule.id,
        says=str(rule),
        status=record.status,
        site=rule.site,
        path=rule.path,
        idle=dict(rule.idle),
        beside=None if rule.beside is None else dict(rule.beside),
        same_as=rule.same_as,
        origin=record.origin,
        evidence=_EvidenceEntry(record.pairs, record.examples, record.counter_example),
    )
