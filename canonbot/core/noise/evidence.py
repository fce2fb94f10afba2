"""How much must be seen before a change is believed to be noise.

A product sells out once, and a stock notice flips between a few words. Noise keeps changing: a
clock keeps time, a number changes again, and anything else keeps taking new values.
"""

from msgspec import Struct

from canonbot.core.noise.rules import NoiseRule

Shown = tuple[str, ...]
"""What one fetch had in the places of a rule."""


class Change(Struct, frozen=True):
    rule: NoiseRule
    old: Shown
    new: Shown
    variety: int = 0
    """How many different values one URL must show here. With 0, two changes will do."""
    context: str = ""
    """For a rule on an inner element: the outer one. It must be seen in two different ones."""
    refutes: bool = False
    """It shows that the rule would hide steady text."""


class ValuesSeen:
    """What one URL has shown in the places of one rule."""

    def __init__(self) -> None:
        self._fillings: set[Shown] = set()
        self.keeps_changing = False

    def add(self, change: Change) -> bool:
        """Return whether the change told anything new. A value that returns does not."""
        before = len(self._fillings)
        self._fillings |= {change.old, change.new}
        if not change.variety:
            self.keeps_changing = before > 0
            return True
        # Many notices that each flip between two words make many fillings, of only two entries.
        entries = {entry for filling in self._fillings for entry in filling}
        self.keeps_changing = min(len(self._fillings), len(entries)) >= change.variety
        return len(self._fillings) > before


class NoiseEvidence(Struct):
    """What a run has seen of one rule, at all the URLs of a site."""

    urls: list[str] = []
    outcomes: list[str] = []
    repeated: bool = False
    """One URL kept changing here, or showed a time that moved with the real clock."""
    most: int = 0
    contexts: list[str] = []
    refuted: bool = False

    def add(self, url: str, change: Change, repeated: bool) -> None:
        outcome = " ".join(change.new)[:200]
        self.urls = list(dict.fromkeys([*self.urls, url]))[:2]
        self.outcomes = list(dict.fromkeys([*self.outcomes, outcome]))[: max(2, change.variety)]
        self.contexts = list(dict.fromkeys([*self.contexts, change.context]))[:2]
        self.repeated |= repeated
        self.refuted |= change.refutes
        self.most = max(self.most, change.rule.most)

    def confirms(self, change: Change, can_fetch: bool) -> bool:
        """Whether two URLs changed, and one kept on. With no fetching, all URLs' values count."""
        unalike = not can_fetch and len(self.outcomes) >= max(2, change.variety)
        in_scope = self.contexts == [""] or len(self.contexts) > 1
        return len(self.urls) == 2 and (self.repeated or unalike) and in_scope and not self.refuted
