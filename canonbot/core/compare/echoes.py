"""The ways in which one page may repeat the address it was asked for, or the visitor's session."""

from collections import Counter
from functools import cached_property

from canonbot.core.addresses import SELF, decoded, marked
from canonbot.core.compare.pagination import turn_of_page
from canonbot.core.compare.sessions import params_of, sessions_in, without_sessions
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import MEDIA, TEXT
from canonbot.core.urls import Address, Param


def plain_address(url: str) -> Address:
    """With its escapes read."""
    address = Address.of(url)
    params = tuple((decoded(name), decoded(value)) for name, value in address.params)
    return address._replace(path=decoded(address.path), params=params)


class Echoes:
    def __init__(self, page: BlockList) -> None:
        self.page = page
        self.url = page.url.partition("#")[0]
        self.address = Address.of(self.url)
        _, self.path, self.params, _ = plain_address(self.url)
        self.segments = list(filter(None, self.path.split("/")))

    def mask(self, block: Block, value: str) -> str:
        """The value without any session id, and with a mark for the page's own address."""
        if block.kind == TEXT:
            return value
        value = self.without_session(value)
        if block.kind == MEDIA and decoded(value).startswith(self.path):
            return value  # what a page embeds from its own address is its content
        if self.address.path in value:
            key, _, url = value.rpartition(" ")
            turn = turn_of_page(Address.of(url), Address.of(self._bare_url))
            if turn is not None:
                return f"{key} part {turn} of {SELF}".lstrip()
        value = marked(value, self._bare_url, self.without_session)
        is_a_file = block.kind == MEDIA or block.is_download
        if block.datum is None and self.params and not is_a_file:
            # The path alone, as in the link /login?next=/tea at /tea?ref=mail.
            value = marked(value, self.address.origin + self.address.path)
        return value

    def is_address(self, block: Block, value: str) -> bool:
        return self.mask(block, value) == SELF

    def is_below(self, link: str) -> bool:
        """Whether a link leads to a page under this one, as the entries of a folder do."""
        folder, path = f"{self.address.path.rstrip('/')}/", Address.of(link).path
        return path.startswith(folder) and path != folder

    def params_of_own_link(self, link: Block) -> set[Param] | None:
        """None unless the link leads to this page's own path."""
        target = plain_address(link.value)
        is_here = (target.origin, target.path, target.route) == ("", self.path, "")
        return set(target.params) if is_here and not link.has_download_attribute else None

    @cached_property
    def _bare_url(self) -> str:
        return self.without_session(self.url)

    @cached_property
    def carried_to_pages(self) -> Counter[Param]:
        """How many different links to pages of the site carry each parameter."""
        downloads = {block.value for block in self.page.blocks if block.is_download}
        return params_of(list(map(decoded, self.page.own_links - downloads)))

    @cached_property
    def _sessions(self) -> tuple[str, ...]:
        return sessions_in(self.page)

    def has_session(self, name: str) -> bool:
        return any(session.startswith(f"{name.removeprefix(';')}=") for session in self._sessions)

    def without_session(self, value: str) -> str:
        return without_sessions(value, self._sessions) if "=" in value else value
