"""``rules.json``: URL rules with their evidence, for a person to review, edit and load."""

import json
from collections.abc import Iterable
from typing import Any, Literal
from urllib.parse import quote

import msgspec

from canonbot.core.urlrules.records import RuleRecord, without_implied
from canonbot.core.urlrules.rules import VARIABLE, Rule
from canonbot.core.urls import Param, site_of, url_key
from canonbot.errors import SettingError

VERSION = 1


class _EvidenceEntry(msgspec.Struct, omit_defaults=True):
    pairs: int = 0
    examples: list[tuple[str, str]] = []
    counter_example: tuple[str, str] | None = None


class _RuleEntry(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    id: str = ""
    says: str = ""
    status: Literal["active", "revoked"] | None = None
    site: str
    path: str
    idle: dict[str, str] = {}
    beside: dict[str, str] | None = None
    same_as: str = ""
    origin: str = ""
    evidence: _EvidenceEntry | None = None


def describe_rules(records: Iterable[RuleRecord]) -> list[dict[str, Any]]:
    entries = [
        _RuleEntry(
            id=record.rule.id,
            says=str(record.rule),
            status="active" if record.status == "active" else "revoked",
            site=record.rule.site,
            path=record.rule.path,
            idle=dict(record.rule.idle),
            beside=None if record.rule.beside is None else dict(record.rule.beside),
            same_as=record.rule.same_as,
            origin=record.origin,
            evidence=_EvidenceEntry(record.pairs, record.examples, record.counter_example),
        )
        for record in without_implied(records)
    ]
    return list(msgspec.to_builtins(sorted(entries, key=lambda entry: (entry.site, entry.says))))


def parse_rules(data: bytes, path: str) -> list[RuleRecord]:
    """``path`` only names the file in errors."""
    try:
        document = json.loads(data)
    except ValueError as error:
        raise SettingError(f"CANONBOT_RULES: {path} is not JSON: {error}.") from None
    if not isinstance(document, dict) or not isinstance(document.get("rules"), list):
        raise SettingError(f'CANONBOT_RULES: {path} must be an object with a list of "rules".')
    version = document.get("version", VERSION)
    if version != VERSION:
        raise SettingError(
            f"CANONBOT_RULES: {path} has version {version!r}; this canonbot reads {VERSION}."
        )
    records = []
    for number, entry in enumerate(document["rules"], start=1):
        try:
            records.append(_record(msgspec.convert(entry, _RuleEntry)))
        except (msgspec.ValidationError, ValueError) as error:
            shown = json.dumps(entry, ensure_ascii=False)[:120]
            raise SettingError(f"CANONBOT_RULES: {path}, rule {number}: {error}: {shown}") from None
    return records


def _record(entry: _RuleEntry) -> RuleRecord:
    beside = None if entry.beside is None else tuple(entry.beside.items())
    site = entry.site.lower().removeprefix("www.")
    typed = Rule(site, entry.path, tuple(entry.idle.items()), beside, entry.same_as)
    problem = typed.problem()
    if problem:
        raise ValueError(problem)
    rule = _spelled_as_keys(typed)
    seen = entry.evidence or _EvidenceEntry()
    status = entry.status or "active"
    return RuleRecord(rule, status, "file", seen.pairs, seen.examples, seen.counter_example)


def _spelled_as_keys(rule: Rule) -> Rule:
    """Rules are applied to URL keys, in which ``é`` is ``%C3%A9`` and a host is in punycode."""
    return msgspec.structs.replace(
        rule,
        site=site_of(url_key(f"https://{rule.site.removesuffix(':80')}/")),
        path=_pattern(rule.path),
        idle=tuple(map(_param, rule.idle)),
        beside=None if rule.beside is None else tuple(map(_param, rule.beside)),
        same_as=_pattern(rule.same_as),
    )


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
