"""URL rules: which differences between addresses do not matter on a site.

A rule rewrites an address. Two addresses are equated when the rules take them to one form.
"""

import re
from functools import lru_cache

from msgspec import Struct, structs

from canonbot.core.digests import short_digest
from canonbot.core.urls import Address, Ignored, Param, site_of

ANY = "*"

VARIABLE = re.compile(r"\{(\w+)\}")
_MAX_REWRITES = 8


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
        if len(address.params) < len(self.idle):
            return None
        found = _pattern(self.path).fullmatch(address.path)
        if found is None:
            return None
        names = [name for name, _ in self.idle]
        if not _fit(tuple(param for param in address.params if param[0] in names), self.idle):
            return None
        rest = address.without(names)
        if self.beside is not None and not _fit(rest.params, self.beside):
            return None
        if self.same_as:
            return rest._replace(path=VARIABLE.sub(lambda name: found[name[1]], self.same_as))
        return rest

    @property
    def example(self) -> Address:
        """An address that it covers. The wildcards stay, so only another wildcard fits them."""
        params = tuple(sorted((*self.idle, *(self.beside or ()))))
        return Address(f"http://{self.site}", self.path, params)

    def problem(self) -> str:
        """What makes a rule that someone wrote unusable, if anything."""
        variables = VARIABLE.findall(self.path)
        if not self.site or "/" in self.site:
            return '"site" must be a host, such as "example.com"'
        if not self.path.startswith("/") or (self.same_as and self.same_as[0] != "/"):
            return 'a path must start with "/"'
        if not self.idle and not self.same_as:
            return 'it needs "idle" or "same_as"'
        if len(set(variables)) < len(variables) or not all(map(str.isidentifier, variables)):
            return 'each variable in "path" needs a name of its own, such as {x}'
        unknown = set(VARIABLE.findall(self.same_as)) - set(variables)
        if unknown:
            return f'"same_as" uses {{{min(unknown)}}}, which "path" does not have'
        return ""

    def __str__(self) -> str:
        if self.same_as:
            return f"{self.site}{self.path} is {self.same_as}"
        beside = f" beside {_show(self.beside)}" if self.beside else ""
        return f"{_show(self.idle)} is idle on {self.site}{self.path}{beside}"


@lru_cache(maxsize=4096)
def _pattern(path: str) -> re.Pattern[str]:
    def translate(part: str) -> str:
        variable = VARIABLE.fullmatch(part)
        if variable:
            return f"(?P<{variable[1]}>[^/]+)"
        return {"**": ".*", ANY: "[^/]+"}.get(part) or re.escape(part)

    return re.compile("".join(map(translate, re.split(r"(\{\w+\}|\*\*?)", path))))


def _fit(params: tuple[Param, ...], wanted: tuple[Param, ...]) -> bool:
    values = dict(wanted)
    return len(params) == len(values) == len(dict(params)) and all(
        values.get(name) in (ANY, value) for name, value in params
    )


def _show(params: tuple[Param, ...]) -> str:
    return "&".join(f"{name}={value}" for name, value in params)


def user_rules(key: str, ignored: Ignored) -> list[Rule]:
    """The user's ignore settings as rules for one address, so that each can be revoked by site."""
    address, site = Address.of(key), site_of(key)
    rules = [Rule(site, "/**", ((n, ANY),)) for n, _ in address.params if ignored.ignores(n)]
    depth = address.path.count("/") - 1
    if ignored.trailing_slash and depth and address.path[-1] == "/":
        path = "".join(f"/{{x{index}}}" for index in range(depth))
        rules.append(Rule(site, f"{path}/", same_as=path))
    return rules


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
    sides = (rule.example, rule.apply(rule.example))
    return len({normal_form(str(address), others)[0] for address in sides}) == 1


def beside_others(rule: Rule, others: tuple[Rule, ...]) -> Rule:
    """Turn an alias round if the other rules rewrite its path first, so that it would never apply.

    >>> first, second = (Rule("h", "/product/{x}", (), (), to) for to in ("/p/{x}", "/item/{x}"))
    >>> str(beside_others(second, (first,)))
    'h/item/{x} is /product/{x}'
    """
    if rule.same_as and ANY not in rule.path and normal_form(str(rule.example), others)[1]:
        return structs.replace(rule, path=rule.same_as, same_as=rule.path)
    return rule
