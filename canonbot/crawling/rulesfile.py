"""Reading ``CANONBOT_RULES``: a ``rules.json`` that a person may have edited."""

import json
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import msgspec

from canonbot.core.urlrules import ACTIVE, VARIABLE, Rule, RuleEntry, RuleRecord
from canonbot.core.urls import Param, site_of, url_key
from canonbot.errors import SettingError


class _File(msgspec.Struct):
    rules: list[Any]
    version: Literal[1] = 1


def read_rules(path: str) -> list[RuleRecord]:
    try:
        return parse_rules(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise SettingError(f"CANONBOT_RULES: cannot read {path} ({error.strerror}).") from None
    except ValueError as error:
        raise SettingError(f"CANONBOT_RULES: cannot use the JSON in {path}: {error}") from None


def parse_rules(data: bytes) -> list[RuleRecord]:
    records = []
    for number, entry in enumerate(msgspec.convert(json.loads(data), _File).rules, start=1):
        try:
            records.append(_record(msgspec.convert(entry, RuleEntry)))
        except ValueError as error:
            shown = json.dumps(entry, ensure_ascii=False)[:120]
            raise ValueError(f"rule {number}: {error}: {shown}") from None
    return records


def check_rule(rule: Rule | RuleEntry) -> None:
    variables = VARIABLE.findall(rule.path)
    if "/" in rule.site:
        raise ValueError('"site" must be a host, such as "example.com"')
    if not rule.idle and not rule.same_as:
        raise ValueError('it needs "idle" or "same_as"')
    if len(set(variables)) < len(variables) or not all(map(str.isidentifier, variables)):
        raise ValueError('each variable in "path" needs a name of its own, such as {x}')
    if unknown := set(VARIABLE.findall(rule.same_as)) - set(variables):
        raise ValueError(f'"same_as" uses {{{min(unknown)}}}, which "path" does not have')


def _record(entry: RuleEntry) -> RuleRecord:
    """Rules are applied to URL keys, in which ``é`` is ``%C3%A9`` and a host is in punycode."""
    check_rule(entry)
    rule = Rule(
        site=site_of(url_key(f"https://{entry.site.removesuffix(':80')}/")),
        path=_pattern(entry.path),
        idle=tuple(map(_param, entry.idle.items())),
        beside=None if entry.beside is None else tuple(map(_param, entry.beside.items())),
        same_as=_pattern(entry.same_as),
    )
    seen, status = entry.evidence, entry.status or ACTIVE
    return RuleRecord(rule, status, "file", seen.pairs, seen.examples, seen.counter_example)


def _pattern(path: str) -> str:
    parts = enumerate(VARIABLE.split(path))  # every second one is a variable's name
    return "".join(f"{{{part}}}" if number % 2 else _in_path(part) for number, part in parts)


def _param(param: Param) -> Param:
    name, value = param
    spell = _in_path if name.startswith(";") else _in_query
    return spell(name), spell(value)


def _in_path(text: str) -> str:
    """The underscores keep a dot at either end from being read as a whole segment."""
    escaped = quote(text, safe="%/!$&'()*+,;=:@")
    return url_key(f"http://h/_{escaped}_").removeprefix("http://h/_").removesuffix("_")


def _in_query(text: str) -> str:
    escaped = quote(text, safe="%/!$()*+,;=:@?")
    return url_key(f"http://h/?{escaped}").removeprefix("http://h/?")
