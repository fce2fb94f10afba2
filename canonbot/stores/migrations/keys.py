"""The digests that formats 1 and 2 took of a request and of an item. They must not change."""

from collections.abc import Mapping, Sequence
from types import FunctionType

from itemadapter import ItemAdapter

from canonbot.core.carried import Speller, key_id
from canonbot.core.digests import digest

_PLUGIN_PREFIXES = (
    *("canonbot", "playwright", "_playwright", "splash", "_splash", "zyte_", "_zyte_", "crawlera"),
    *("deltafetch", "crawl_once", "impersonate", "_rotating_proxy", "_ban", "proxies_to_try"),
    *("dont_proxy", "_scrapy"),
)


class Format1Speller(Speller):
    """Format 1 knew neither headers nor the module of a function."""

    def name_of(self, function: FunctionType) -> str:
        return function.__qualname__

    def id_of(
        self,
        spider: str,
        callback: object,
        meta: Mapping[str, object],
        kwargs: Mapping[str, object],
    ) -> str:
        own = {key: v for key, v in meta.items() if not str(key).startswith(_PLUGIN_PREFIXES)}
        return key_id(f"{spider} {self.spell(callback)}", self.carried(own, kwargs))


def old_key_of(item: object, names: Sequence[str], speller: Speller) -> str:
    """Of the fields in ``CANONBOT_COMPARE_FIELDS``."""
    return digest(speller.spell(list(map(ItemAdapter(item).get, names)))) if names else ""
