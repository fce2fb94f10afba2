"""Reading the items of a run, and learning from them which fields hold the site's own ids."""

import time

from cachetools import LRUCache

from canonbot.core.items.fields import FieldChoice, ItemFields
from canonbot.core.items.origin import Origin
from canonbot.core.items.reading import IdFields, read_item
from canonbot.core.tokens import RANDOM_UUID

_IDS_REMEMBERED = 20_000
_MAX_FIELDS = 1_000


class ItemReader:
    def __init__(self, choice: FieldChoice) -> None:
        self._choice = choice
        self.id_fields = IdFields()
        self._seen: LRUCache[tuple[str, str], bool] = LRUCache(_IDS_REMEMBERED)

    def read(self, item: object, origin: Origin, is_reread: bool = False) -> ItemFields:
        known = self.id_fields
        fields = read_item(item, self._choice, origin, known, time.time())
        if is_reread or len(known.from_site) + len(known.hashes) > _MAX_FIELDS:
            return fields
        known.from_site.update(fields.site_ids)
        for name, ids in fields.made_ids.items():
            if any((name, one) in self._seen for one in ids):
                known.from_site.add(name)
            if not all(map(RANDOM_UUID.fullmatch, ids)):
                known.hashes.add(name)
            self._seen.update({(name, one): True for one in ids})
        if known.from_site.isdisjoint(fields.made_ids):
            return fields
        return self.read(item, origin, is_reread=True)
