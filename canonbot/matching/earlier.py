"""Taking a page's record from the last run, where it came from the very same reply."""

from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from msgspec import structs

from canonbot.core.content.document import Selectors
from canonbot.core.digests import digest, digest_bytes
from canonbot.core.pages import Page, Reply
from canonbot.stores.state import State, Table


@cache
def _digest_of_the_code() -> str:
    """After an upgrade, or once PDFs can be opened, pages are read again."""
    paths = sorted(Path(str(files("canonbot.core"))).rglob("*.py"))
    code = digest_bytes(b"".join(path.read_bytes() for path in paths))
    return f"{code} {find_spec('pypdf') is not None}"


class EarlierPages:
    def __init__(self, state: State, selectors: Selectors, is_lazy: bool) -> None:
        """A run that ``is_lazy`` leaves pages unread, so only another such can take its records."""
        self._state = state
        self._selectors = selectors
        self._is_lazy = is_lazy
        self._table: Table[Page] | None = None
        self._has_looked = False

    def terms_of(self, reply: Reply) -> str:
        """All that a reading depends on, but for the URL, the body and the settings."""
        kind = (reply.status, reply.encoding, reply.xhtml, reply.truncated)
        return digest(
            _digest_of_the_code(), repr((*kind, reply.links, reply.robots, self._is_lazy))
        )

    async def find(self, name: str, reply: Reply) -> Page | None:
        matched = self._selectors.has_matched
        if self._selectors and not (matched and all(matched.values())):
            return None  # only a parse can show that a selector still matches something
        if not self._has_looked:
            self._table, self._has_looked = await self._of_the_last_run(), True
        old = await self._table.get(name) if self._table else None
        if old is None or (old.terms, old.body) != (self.terms_of(reply), digest_bytes(reply.body)):
            return None
        page = structs.replace(old, for_spider=True, spooled="", referer=reply.referer)
        page.fetched_at, page.cached = reply.fetched_at, reply.cached
        return page

    async def _of_the_last_run(self) -> Table[Page] | None:
        """The last run of this spider that had the same settings."""
        state, own = self._state, self._state.run
        runs = await state.runs.everything()
        for key, run in sorted(runs.items(), key=lambda entry: -entry[1].started_at):
            if key != state.id and (run.spider, run.signature) == (own.spider, own.signature):
                return State(state.store, run).pages
        return None
