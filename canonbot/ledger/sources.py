"""The page that items come from, and how the ledger's versions stand to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import structs

from canonbot.core.carried import key_id
from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemFields
from canonbot.core.pages import Page
from canonbot.ledger.decision import PageEvidence, Witness
from canonbot.matching.cases import Judgement
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import page_id
from canonbot.stores.records import Version


@dataclass(frozen=True)
class CallbackKey:
    """The callback and carried data of a request. Only pages with equal keys replace each other."""

    callback: str
    carried: dict[str, str]
    """A digest of each piece of carried data, by its key."""
    old_id: str = ""
    """Its id in format 1, if the state was of that format."""
    text: str | None = ""
    """All that came with the request, in lower case. None if some of it cannot be read."""
    unsteady: frozenset[str] = frozenset()
    """The pieces that equal nothing: an item loader, or one that holds the time now."""

    @cached_property
    def id(self) -> str:
        return key_id(self.callback, self.carried)

    def steady(self) -> "CallbackKey":
        """Where whole items are compared, they show whether the unsteady pieces mattered."""
        if not self.unsteady:
            return self
        carried = {key: v for key, v in self.carried.items() if key not in self.unsteady}
        return CallbackKey(self.callback, carried, self.old_id, self.text)


@dataclass(eq=False)
class Source:
    page: Page
    judgement: Judgement | None
    """None for the reply to a POST."""
    full_key: CallbackKey
    key: CallbackKey
    """Without the unsteady pieces, where whole items are compared."""
    signature: str
    request: str = ""
    """The id of its request among the outcomes."""
    fetcher: Fetcher | None = None
    is_notice: bool = False
    _evidence: dict[tuple[str, str], PageEvidence] = field(default_factory=dict)

    @property
    def group(self) -> str:
        """By content, which may be narrower than its group by the strategy."""
        return self.judgement.case.match.group if self.judgement else ""

    @cached_property
    def canonical_url(self) -> str:
        return (self.judgement and self.judgement.verified_url) or self.page.url

    def is_named_in(self, item: ItemFields) -> bool:
        """Whether a field of an item holds this page's URL, perhaps with an anchor."""
        url, anchored = self.page.url, f"{self.page.url}#"
        texts = (values[0].text for values in item.values.values())
        return any(text == url or text.startswith(anchored) for text in texts)

    def place(self, is_keyed: bool) -> str:
        """A record has one place at all the aliases of a page."""
        if not is_keyed:
            return self._places_of(self.page)[0]
        address = self.judgement.canonical.key if self.judgement else self.request
        return digest(address, self.key.id)

    def _places_of(self, page: Page) -> list[str]:
        name = page_id(page.key, self.page.rendered)
        return [digest(name, one) for one in (self.key.id, self.key.old_id) if one]

    def witnesses(self, versions: Iterable[Version], is_keyed: bool, run: str) -> list[Witness]:
        found, own = [], [self.place(True)] if is_keyed else self._places_of(self.page)
        for version in versions:
            evidence = self._evidence.setdefault(
                (version.page.url, version.page.body), PageEvidence()
            )
            if version.run == run and version.group:
                evidence.same_content = version.group == self.group
            is_alike = (
                not is_keyed
                and version.signature == self.signature
                and version.place in self._places_of(version.page)
            )
            found.append(
                Witness(version, version.run != run, version.place in own, is_alike, evidence)
            )
        return found


def stored(page: Page) -> Page:
    """A version needs only enough of a page to find its body and compare it."""
    return structs.replace(
        page, declarations=(), declaration=None, title="", referer="", alternates=(), headings=()
    )
