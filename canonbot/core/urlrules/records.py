"""A URL rule with its standing and its evidence, as it is stored."""

from msgspec import Struct

from canonbot.core.urlrules.rules import Rule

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
