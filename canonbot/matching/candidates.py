"""Finding the few earlier pages that a new one could duplicate, without comparing any."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from canonbot.core.compare.echoes import Echoes
from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import Tie, excuses_scripts, may_match, tie_between
from canonbot.core.content.blocks import BlockList
from canonbot.core.content.elements import DATA, MEDIA, SCRIPT, TEXT
from canonbot.core.content.scripts import CODE, JSON, NOTE
from canonbot.core.digests import digest, short_digest
from canonbot.core.noise.rules import NoiseRule, kinds_of, mask
from canonbot.core.pages import Page
from canonbot.core.strategies import Match
from canonbot.core.urls import Address, Ignored, site_of
from canonbot.stores.state import State


def scope_of(page: Page, cross_site: bool) -> str:
    """Pages are candidates for each other only within one scope."""
    return ("rendered " if page.rendered else "") + ("" if cross_site else page.site)


def identity_of(page: Page, scope: str) -> str:
    """Equal for pages whose content is the same in every respect."""
    content = page.content
    assert content is not None
    address = ""
    if content.empty:
        address = page.key
    elif page.tiny:
        # A short reply answers its address, which may be spelled with or without these endings.
        path, mark, query = page.key.partition("?")
        address = path.removesuffix("/").removesuffix(".json").removesuffix(".html") + mark + query
    return digest(scope, content.digest, content.scripts + content.title + content.props, address)


@dataclass
class Candidate:
    page: Page
    group: str
    tie: Tie
    idle: Collection[str] = ()
    """The parameters that are known to leave a page as it is."""

    @property
    def version(self) -> tuple[str, str]:
        return self.page.key, self.page.body

    def diff(
        self, page: Page, this: BlockList, other: BlockList, noise: Sequence[NoiseRule]
    ) -> PageDiff:
        is_lenient = excuses_scripts(page, self.page, self.tie)
        return PageDiff(this, other, noise, self.tie, is_lenient, self.idle)


class CandidateFinder:
    def __init__(self, state: State, ignored: Ignored) -> None:
        self._state = state
        self.ignored = ignored

    def scope(self, page: Page) -> str:
        return scope_of(page, self._state.run.cross_site)

    async def find(
        self, page: Page, targets: Sequence[tuple[Page, Match]]
    ) -> tuple[list[Candidate], str, list[str]]:
        """Also the identity of the likeliest from the index, and the page's own new index keys."""
        if not page.comparable:
            return [], "", []
        assert page.content is not None
        own_keys = () if page.tiny else dict.fromkeys(page.content.keys)
        keys = [short_digest(self.scope(page), key) for key in own_keys]
        *hits, declarer = await self._state.index.get_many([*keys, awaiting_key(page.key, page)])
        entries = free_keys(keys, hits)
        if declares_another_site(page, targets):
            entries.append(awaiting_key(page.target, page))
        candidates = [Candidate(p, m.group, Tie.DECLARES) for p, m in targets if p.comparable]
        found = await self.indexed(page, [*hits, declarer])
        found = {identity: one for identity, one in found.items() if resemble(page, one.page)}
        return [*candidates, *found.values()], next(iter(found), ""), entries

    async def indexed(self, page: Page, hits: list[str | None]) -> dict[str, Candidate]:
        """The pages that the index holds under some keys, by identity. The commonest is first."""
        identities = dict(Counter(filter(None, hits)).most_common())
        found = {}
        for identity, match in zip(
            identities, await self._state.matches.get_many(list(identities)), strict=True
        ):
            if match is None or match.is_partial:
                continue
            if may_match(page, match.page, tie_between(page, match.page, self.ignored)):
                found[identity] = self.candidate(page, match.page, match.group)
        return found

    def candidate(self, page: Page, other: Page, group: str, *idle: str) -> Candidate:
        names = dict(Address.of(page.key).params + Address.of(other.key).params)
        idle += tuple(filter(self.ignored.ignores, names))
        return Candidate(other, group, tie_between(page, other, self.ignored), idle)

    def masked_keys(self, page: Page, block_list: BlockList, noise: list[NoiseRule]) -> list[str]:
        """Keys that aliases share despite noise: of all values, and of text and media."""
        assert page.content is not None
        echoes = Echoes(block_list)
        own = page.key.removeprefix(echoes.address.origin)
        kinds = (JSON, CODE, NOTE) if page.content.thin else (JSON,)
        scripts = [script for script in block_list.scripts if script.kind in kinds]
        if kinds_of(noise).isdisjoint((DATA, SCRIPT)):  # then the scripts need not be read
            blocks, values = block_list.blocks, [script.text.replace(own, "") for script in scripts]
        else:
            blocks, values = block_list.with_data_of(scripts), []
        shown: list[str] = []
        for block, masked in zip(blocks, mask(block_list, blocks, noise), strict=True):
            if masked is None:
                continue
            may_echo = "=" in masked or block.datum is not None
            values.append(echoes.mask(block, masked) if may_echo else masked)
            if block.kind in (TEXT, MEDIA):
                shown.append(values[-1])
        values.sort()  # the order of data may be noise
        return [digest(self.scope(page), *values), digest(self.scope(page), *(shown or values))]


def free_keys(keys: list[str], hits: list[str | None]) -> list[str]:
    """Those under which a table holds nothing yet."""
    return [key for key, hit in zip(keys, hits, strict=True) if hit is None]


def awaiting_key(key: str, page: Page) -> str:
    """The index key by which a target on another site finds a page that declared it earlier."""
    return short_digest("declared", key, str(page.rendered))


def resemble(page: Page, other: Page) -> bool:
    assert page.content is not None
    return other.content is not None and page.content.resembles(other.content)


def declares_another_site(page: Page, targets: Sequence[object]) -> bool:
    return bool(page.target) and not targets and site_of(page.target) != page.site
