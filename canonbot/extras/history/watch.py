"""What the items of a run show when they are taken together."""

from collections import Counter
from itertools import filterfalse

from canonbot.core.items.reading import IdFields
from canonbot.core.urls import resolve, url_key
from canonbot.dedupe.samples import CHANGED_FIELD, FieldSamples
from canonbot.dedupe.sources import Entry
from canonbot.extras.history.delivering import UNKNOWN_ITEM, Delivery

_MAX_FIELDS = 5_000
_MAX_WARNINGS = 50
_MIN_EMPTIED = 3


class ItemWatch:
    def __init__(self, samples: FieldSamples, id_fields: IdFields) -> None:
        self._samples = samples
        self.id_fields = id_fields
        self.failed_files: set[str] = set()
        """The keys of the URLs that a media pipeline could not fetch."""
        self._had: Counter[str] = Counter()
        self._emptied: Counter[str] = Counter()

    def lacks_a_file(self, entry: Entry) -> bool:
        if not self.failed_files:
            return False
        texts = (text for field in entry.fields.values.values() for text in field.texts)
        urls = filter(None, (resolve(entry.source.page.url, text) for text in texts))
        return not self.failed_files.isdisjoint(map(url_key, urls))

    def note(self, delivery: Delivery) -> None:
        if len(self._had) > _MAX_FIELDS:
            return
        now, differing = delivery.entries[0].fields, set(delivery.past.differing)
        then = next(iter(delivery.past.version.items), UNKNOWN_ITEM).digests
        had = set(filter(then.has_value, then.fields))
        self._had.update(had)
        self._emptied.update(filterfalse(now.digests.has_value, differing & had))
        for name in differing:
            self._samples.count(CHANGED_FIELD + name)  # so it is not offered for ignoring
        for name in now.made_ids.keys() & had:
            if then.fields[name].exact == now.digests.fields[name].exact:
                self.id_fields.from_site.add(name)  # an id that comes again was not generated

    def emptied_fields(self) -> list[str]:
        """Those that are now empty in most of the records that had them, as a broken selector's."""
        found = self._emptied.most_common(_MAX_WARNINGS)
        return [name for name, n in found if n >= _MIN_EMPTIED and n * 2 > self._had[name]]
