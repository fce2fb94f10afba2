"""How many fetches of its own canonbot may make on each site."""

from dataclasses import dataclass

from cachetools import LRUCache

TARGETS_AT_FIRST = 100
TARGETS_PER_PAGE = 2

_LONG_SHOT_SHARE = 0.5
_HARD_CAP = 3


@dataclass
class _Account:
    pages: int = 0
    targets: int = 0
    fetched_again: int = 0
    fruitless: int = 0


class Budget:
    """Second fetches that teach something are given back, up to three times the budget."""

    def __init__(self, at_first: int, share: float) -> None:
        self._at_first = at_first
        self._share = share
        self._accounts: LRUCache[str, _Account] = LRUCache(50_000)

    def _of(self, site: str) -> _Account:
        account = self._accounts.get(site)
        if account is None:
            account = self._accounts[site] = _Account()
        return account

    def earn(self, site: str) -> None:
        self._of(site).pages += 1

    def spend_on_target(self, site: str) -> bool:
        account = self._of(site)
        if account.targets >= TARGETS_AT_FIRST + TARGETS_PER_PAGE * account.pages:
            return False
        account.targets += 1
        return True

    def allows(self, site: str, likely: bool, reserved: int = 0) -> bool:
        """Fetches that are not ``likely`` to find noise may use only half of the budget.

        ``reserved`` fetches count as spent; a negative number counts some as given back.
        """
        account = self._of(site)
        ceiling = self._at_first and self._at_first + self._share * account.pages
        usable = ceiling if likely else ceiling * _LONG_SHOT_SHARE
        is_within = account.fruitless + reserved + 1 <= usable
        return is_within and account.fetched_again < ceiling * _HARD_CAP

    def spend(self, site: str) -> None:
        account = self._of(site)
        account.fetched_again += 1
        account.fruitless += 1

    def refund(self, site: str, fetches: int) -> None:
        self._of(site).fruitless -= fetches
