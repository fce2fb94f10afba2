"""How many fetches of its own canonbot may make on each site."""

from dataclasses import dataclass

from cachetools import LRUCache

TARGETS_AT_FIRST = 100
TARGETS_PER_PAGE = 2

_LONG_SHOT_SHARE = 0.5
_HARD_CAP = 3
_HOPELESS_SHARE = 0.8


@dataclass
class _Account:
    pages: int = 0
    targets: int = 0
    fetched_again: int = 0
    fruitless: int = 0


class Budget:
    """Only second fetches that teach nothing are charged. All may be three times as many."""

    def __init__(self, at_first: int, share: float) -> None:
        self._at_first = at_first
        self._share = share
        self._accounts: LRUCache[str, _Account] = LRUCache(50_000)

    def _of(self, site: str) -> _Account:
        return self._accounts.setdefault(site, _Account())

    def earn(self, site: str) -> None:
        self._of(site).pages += 1

    def spend_on_target(self, site: str) -> bool:
        account = self._of(site)
        if account.targets >= TARGETS_AT_FIRST + TARGETS_PER_PAGE * account.pages:
            return False
        account.targets += 1
        return True

    def _ceiling(self, site: str) -> float:
        return self._at_first and self._at_first + self._share * self._of(site).pages

    def allows(self, site: str, likely: bool, reserved: int) -> bool:
        """Whether a measurement may begin. One that is not ``likely`` to help may use only half."""
        usable = self._ceiling(site) * (1 if likely else _LONG_SHOT_SHARE)
        return self._of(site).fruitless + reserved + 1 <= usable

    def may_come_back(self, site: str) -> bool:
        """Whether what is reserved is worth a wait. Not where nearly all fetches taught nothing."""
        account = self._of(site)
        return account.fruitless <= account.fetched_again * _HOPELESS_SHARE

    def spend_on_second_fetch(self, site: str) -> bool:
        account = self._of(site)
        if account.fetched_again >= self._ceiling(site) * _HARD_CAP:
            return False
        account.fetched_again += 1
        return True

    def charge(self, site: str, fruitless: int) -> None:
        self._of(site).fruitless += fruitless
