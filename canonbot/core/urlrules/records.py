"""A URL rule with its standing and its evidence, as it is stored."""

from collections import defaultdict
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
    kept = list(records)
    active: defaultdict[str, list[Rule]] = defaultdict(list)
    for record in kept:
        if record.status == ACTIVE:
            active[record.rule.site].append(record.rule)
    for record in list(kept):
        rules = active[record.rule.site]
        if (record.status, record.origin) == (ACTIVE, "learned"):
            others = tuple(rule for rule in rules if rule != record.rule)
            if is_implied(record.rule, others):
                rules.remove(record.rule)
                kept.remove(record)
    return kept
