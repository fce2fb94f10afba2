"""A URL rule with its standing and its evidence, as it is stored."""

from collections.abc import Iterable

from msgspec import Struct

from canonbot.core.urlrules.rules import Rule, is_implied

ACTIVE = "active"
REVOKED = "revoked"


class RuleRecord(Struct):
    rule: Rule
    status: str
    origin: str
    """learned, file or settings."""
    pairs: int = 0
    examples: list[tuple[str, str]] = []
    counter_example: tuple[str, str] | None = None


def without_implied(records: Iterable[RuleRecord]) -> list[RuleRecord]:
    """Leave out each learned rule that the remaining active ones imply."""
    sites: dict[str, list[RuleRecord]] = {}
    for record in records:
        sites.setdefault(record.rule.site, []).append(record)
    for kept in sites.values():
        for record in [r for r in kept if (r.status, r.origin) == (ACTIVE, "learned")]:
            others = tuple(r.rule for r in kept if r.status == ACTIVE and r is not record)
            if is_implied(record.rule, others):
                kept.remove(record)
    return [record for kept in sites.values() for record in kept]
