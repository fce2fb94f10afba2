"""What became of each request of the spider's, and storing that in batches."""

from canonbot.core.digests import digest, digest_bytes
from canonbot.stores.claims import Claims
from canonbot.stores.records import Outcome
from canonbot.stores.state import Table

FAILED = 0
BARRED = 1
"""A request that a middleware refused, as for robots.txt."""
REDIRECTED = 2
"""A reply that a middleware did not hand to the spider: a redirect or a meta refresh."""
REMOVED = (404, 410)

CUT_SHORT = "cut short"
"""A key among the outcomes, if some requests of the run were never made."""

_BATCH = 200


def request_id(method: str, key: str, body: bytes = b"") -> str:
    """It leaves out headers and carried data, which may be different each night."""
    return digest(method, key, digest_bytes(body))


def is_ok(outcome: Outcome) -> bool:
    return 200 <= outcome.status < 300


def has_failed(outcome: Outcome) -> bool:
    return outcome.status not in (BARRED, REDIRECTED, *REMOVED) and not 200 <= outcome.status < 400


class RequestLog:
    def __init__(self, table: Table[Outcome], claims: Claims) -> None:
        self._table = table
        self._claims = claims
        self._unsaved: list[Outcome] = []

    def add(self, outcome: Outcome) -> None:
        self._unsaved.append(outcome)

    def add_cut_short(self) -> None:
        self.add(Outcome(CUT_SHORT, "", BARRED))

    async def save_if_full(self) -> None:
        if len(self._unsaved) >= _BATCH:
            await self.save()

    async def save(self) -> None:
        async with self._claims.holding("outcomes"):
            unsaved, self._unsaved = self._unsaved, []
            if not unsaved:
                return
            stored = await self._table.get_many([outcome.id for outcome in unsaved])
            merged = {outcome.id: outcome for outcome in stored if outcome}
            for outcome in unsaved:
                first = merged.get(outcome.id)
                merged[outcome.id] = _merge(first, outcome) if first else outcome
            await self._table.put_many(merged)


def _merge(first: Outcome, second: Outcome) -> Outcome:
    """A request that was made twice, as for two countries, has the worse of its outcomes.

    Two callbacks read one page for different things, so there the better one stands.
    """
    are_two_readings = first.callback != second.callback and is_ok(first) and is_ok(second)
    merged = (max if are_two_readings else min)(first, second, key=_rank)
    if first.is_cached and not second.is_cached and not has_failed(second):
        merged = second  # a stored page stood in, and was then downloaded after all
    nearest = first if first.depth <= second.depth else second
    merged.parent, merged.depth = nearest.parent, nearest.depth
    return merged


def _rank(outcome: Outcome) -> tuple[bool, bool, bool, int, int]:
    is_removed = outcome.status in REMOVED
    return not has_failed(outcome), is_removed, is_ok(outcome), outcome.items, outcome.links
