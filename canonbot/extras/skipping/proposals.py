"""The rules that would equate two addresses."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from canonbot.core.urlrules import ANY, Rule
from canonbot.core.urls import Address, Param, site_of
from canonbot.core.words import has_digit

_MAX_PARAMS = 8


class Proposal(NamedTuple):
    rule: Rule
    open: tuple[str, ...]
    """The address's values for the ``*`` in the rule's scope: that of the path comes first."""
    removed: str = ""
    """Its value for what the rule removes."""
    any_value: bool = False
    """The rule removes that whatever its value."""

    @property
    def opens_a_name(self) -> bool:
        """True if /about is taken for any page under /*, and false for /page-2 or /7."""
        return self.rule.path.rstrip("/").endswith(ANY) and not has_digit(self.open[0])


def proposals(key: str, other: str) -> Iterator[Proposal]:
    """There are none unless the two differ in one way: in their parameters, or in their path.

    >>> [str(found.rule) for found in proposals("http://h/print/7", "http://h/doc/7")]
    ['h/print/{x} is /doc/{x}']
    """
    a, b = sorted(map(Address.of, (key, other)), key=lambda x: (len(x.path), x.path), reverse=True)
    if ANY in key + other or max(len(a.params), len(b.params)) > _MAX_PARAMS:
        return
    if a.differing(b) and a._replace(params=b.params) == b:
        yield from _idle_params(site_of(key), a, b)
    elif a.path != b.path and a._replace(path=b.path) == b:
        yield from _aliases(site_of(key), a, b)


def _idle_params(site: str, a: Address, b: Address) -> Iterator[Proposal]:
    names = a.differing(b)
    rest = a.without(names).params
    own = (a.without(dict(rest)).params, b.without(dict(rest)).params)
    removed, fewer = sorted(own, key=len, reverse=True)
    if len(names) > 1 and not dict(fewer).keys() < dict(removed).keys():
        return  # two spellings of one choice, such as "before 5" and "after 4"
    at_any_value = _opened(removed)
    idles = [at_any_value] if fewer else [at_any_value, removed]
    for idle, path, beside in product(idles, scopes(a.path), _contexts(rest)):
        # Only the path's last * counts: /shop/*/* needs several endings, not just several shops.
        left_open = (*_wild(path.split("/"), a.path.split("/"))[-1:], *_wild(beside, rest))
        rule = Rule(site, path, idle, beside)
        yield Proposal(rule, left_open, repr(removed), any_value=idle == at_any_value)


def _opened(params: tuple[Param, ...]) -> tuple[Param, ...]:
    return tuple((name, ANY) for name, _ in params)


def _wild(pattern: Sequence[object], parts: Sequence[object]) -> list[str]:
    """The parts that a pattern leaves open."""
    return [str(part) for wanted, part in zip(pattern, parts, strict=True) if wanted != part]


def scopes(path: str) -> list[str]:
    """The path patterns that a rule may have, the narrowest first.

    >>> scopes("/shop/7/reviews")
    ['/shop/7/reviews', '/shop/*/reviews', '/shop/*/*']
    >>> scopes("/kettle/page-2/")
    ['/kettle/page-2/', '/*/page-2/', '/kettle/*/']
    """
    segments = path.split("/")
    numbered = [ANY if has_digit(segment) else segment for segment in segments]
    last = path.rstrip("/").count("/")
    patterns = [segments, numbered]
    if last > 1 and not segments[last].isdigit():  # the same ending below many pages
        patterns.insert(1, [*numbered[: last - 1], ANY, *segments[last:]])
    if last:
        patterns.append([*numbered[:last], ANY, *numbered[last + 1 :]])
    return list(dict.fromkeys(map("/".join, patterns)))


def _contexts(params: tuple[Param, ...]) -> list[tuple[Param, ...]]:
    """The other parameters: all fixed, all open, one open, one fixed.

    >>> _contexts((("id", "7"),))
    [(('id', '7'),), (('id', '*'),)]
    """
    opened = _opened(params)
    contexts = [params, opened]
    for i in range(len(params)):
        contexts.append((*params[:i], opened[i], *params[i + 1 :]))
        contexts.append((*opened[:i], params[i], *opened[i + 1 :]))
    return list(dict.fromkeys(contexts))


def _aliases(site: str, source: Address, target: Address) -> Iterator[Proposal]:
    old, new = source.path.split("/"), target.path.split("/")
    # In /shop/7/kettle and /s/7/kettle, the variables are "7" and "kettle": numbers, and the last.
    shared = [segment for segment in dict.fromkeys(filter(None, old)) if segment in new]
    varying = list(dict.fromkeys([*filter(has_digit, shared), *shared[-1:]]))
    if any(old.count(segment) > 1 for segment in varying):
        return
    names = {segment: f"{{x{index or ''}}}" for index, segment in enumerate(varying)}
    beside = _opened(source.params)
    left_open = ("/".join(varying),) if varying else ()
    rule = Rule(site, _path_with(names, old), (), beside, _path_with(names, new))
    yield Proposal(rule, left_open)

    # A segment with digits that only one side has may be a session's id.
    tokens = [segment for segment in filter(has_digit, old) if segment not in new]
    if tokens:
        path = _path_with(names | dict.fromkeys(tokens, ANY), old)
        same_as = _path_with(dict.fromkeys(filter(has_digit, new), "-") | names, new)
        yield Proposal(Rule(site, path, (), beside, same_as), left_open, "/".join(tokens), True)


def _path_with(replacements: dict[str, str], segments: list[str]) -> str:
    return "/".join(replacements.get(segment, segment) for segment in segments)
