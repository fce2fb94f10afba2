"""A generated manual with two versions, and what happens to it night by night.

Every page of the released version declares its twin under ``/latest/``, whether or not they differ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from testsite.site import Answer, Handler, Site, Visit, html, prose, redirect

Page = dict[str, str]
"""Each section's text by its anchor. The introduction, at ``""``, has none."""

_ANCHORS = ("", "install", "usage", "options")


@dataclass
class Version:
    pages: dict[str, Page]
    theme: int = 1
    menu: str = "Contents"

    def copy(self) -> "Version":
        return replace(self, pages={name: dict(page) for name, page in self.pages.items()})


class Manual:
    """At first, a quarter of the pages differ in one section between the two versions."""

    def __init__(self, size: int) -> None:
        self.names = [f"topic-{number}" for number in range(size)]
        pages = {name: {a: prose((name, a)) for a in _ANCHORS} for name in self.names}
        self.latest = Version(pages)
        self.versions = {"v1": self.latest.copy(), "latest": self.latest}
        self.redirects: dict[str, str] = {}
        self.fault: Handler | None = None
        """Answers every request on a bad night."""
        for name in self.names[::4]:
            pages[name]["usage"] = prose((name, "since v1"))

    def edit(self) -> None:
        """A sentence is added to some pages; one section is removed, one renamed and one added."""
        pages = self.latest.pages
        for name in self.names[1::8]:
            pages[name]["install"] += " " + prose((name, "edit"), 1)
        first, second = pages[self.names[0]], pages[self.names[1]]
        del first["options"]
        second["settings"] = second.pop("options")
        second["limits"] = prose("limits")

    def release(self) -> None:
        """``/v2/`` is a copy of ``/latest/``, which moves on. ``/v1/`` is taken down."""
        self.versions = {"v2": self.latest.copy(), "latest": self.latest}
        for name in self.names[2::8]:
            self.latest.pages[name]["usage"] = prose((name, "since v2"))

    def upgrade_theme(self) -> None:
        """Only ``/latest/`` is built again: its script and the stamps of its pictures change."""
        self.latest.theme += 1

    def change_menu(self) -> None:
        for version in self.versions.values():
            version.menu = "In this manual"
            version.pages = dict(reversed(version.pages.items()))

    def move(self) -> None:
        old, new = self.names[3], f"{self.names[3]}-explained"
        for label, version in self.versions.items():
            version.pages[new] = version.pages.pop(old)
            self.redirects[f"/{label}/{old}/"] = f"/{label}/{new}/"

    def delete(self) -> None:
        for version in self.versions.values():
            del version.pages[self.names[-1]]

    def texts(self, by_section: bool) -> dict[str, str]:
        """The text that each address has on a good night."""
        texts = {"/": f"Manual {prose('welcome')}"}
        for label, version in self.versions.items():
            for name, page in version.pages.items():
                sections = {
                    f"/{label}/{name}/#{anchor}".rstrip("#"): f"{_heading(anchor, page)} {text}"
                    for anchor, text in page.items()
                }
                whole = {f"/{label}/{name}/": " ".join(sections.values())}
                texts |= sections if by_section else whole
        return texts

    def site(self) -> Site:
        def answer(visit: Visit) -> str | Answer:
            return (self.fault or self.answer)(visit)

        return Site({"/": answer}, fallback=answer)

    def answer(self, visit: Visit, menu_length: int | None = None) -> str | Answer:
        if visit.path == "/":
            return self._home()
        if visit.path in self.redirects:
            return redirect(self.redirects[visit.path])
        label, _, name = visit.path.strip("/").partition("/")
        if label not in self.versions or name not in self.versions[label].pages:
            return not_found(visit)
        version = self.versions[label]
        page = version.pages[name]
        menu = _links({f"../{n}/": n for n in list(version.pages)[:menu_length]})
        outline = _links({f"#{anchor}": anchor.title() for anchor in page if anchor})
        sections = "".join(_section(anchor, page, version.theme) for anchor in page)
        body = (
            f'<header><a href="/">Manual</a> {label}</header>'
            f"<nav><p>{version.menu}</p>{menu}</nav><aside>{outline}</aside>"
            f"<main>{sections}</main><footer>Theme {version.theme}.0</footer>"
            f"<script>{_script(version.theme)}</script>"
        )
        return html(body, f"{visit.origin}/latest/{name}/", _heading("", page))

    def _home(self) -> str:
        starts = {f"/{label}/{next(iter(v.pages))}/": label for label, v in self.versions.items()}
        return html(
            f"<nav>{_links(starts)}</nav><main><h1>Manual</h1><p>{prose('welcome')}</p></main>"
            f"<script>{_script(self.latest.theme)}</script>",
            title="Manual",
        )

    def lose_every_page(self) -> None:
        self.fault = not_found

    def cut_off_menu(self) -> None:
        """The menu ends after two entries. The other pages still answer."""
        self.fault = lambda visit: self.answer(visit, menu_length=2)

    def challenge(self) -> None:
        body = "<h1>Checking your browser</h1><p>This will take a few seconds.</p>"
        self.fault = lambda _: html(body, title="Just a moment")

    def require_login(self) -> None:
        """Every page but the home page redirects to a form."""

        def answer(visit: Visit) -> str | Answer:
            if visit.path == "/":
                return self._home()
            if visit.path.startswith("/login"):
                form = "<h1>Sign in</h1><form><label>Password <input type=password></label></form>"
                return html(f"<main>{form}</main>", title="Sign in")
            return redirect(f"/login?next={visit.path}", 302)

        self.fault = answer

    def recover(self) -> None:
        self.fault = None


NIGHTS: list[tuple[str, Callable[[Manual], None]]] = [
    ("first", lambda _: None),
    ("quiet", lambda _: None),
    ("edits", Manual.edit),
    ("release", Manual.release),
    ("theme upgrade", Manual.upgrade_theme),
    ("new menu", Manual.change_menu),
    ("move", Manual.move),
    ("deletion", Manual.delete),
    ("all 404", Manual.lose_every_page),
    ("after all 404", Manual.recover),
    ("cut-off list", Manual.cut_off_menu),
    ("after cut-off list", Manual.recover),
    ("challenge", Manual.challenge),
    ("after challenge", Manual.recover),
    ("login", Manual.require_login),
    ("after login", Manual.recover),
]


def not_found(visit: Visit) -> Answer:
    return Answer(html("<h1>Not found</h1>"), 404)


def _heading(anchor: str, page: Page) -> str:
    """A page's title is the first three words of its introduction."""
    return anchor.title() or " ".join(page[""].split()[:3])


def _section(anchor: str, page: Page, theme: int) -> str:
    heading, text = _heading(anchor, page), page[anchor]
    if anchor:
        return f'<h2 id="{anchor}">{heading}</h2><p>{text}</p>'
    return f'<h1>{heading}</h1><p>{text}</p><img src="figure.png?v={theme}" alt="">'


def _script(theme: int) -> str:
    scope = "new URL('..', location)"
    return f"var scope = {scope if theme == 1 else f'({scope})'};"


def _links(labels: dict[str, str]) -> str:
    entries = "".join(f'<li><a href="{url}">{label}</a></li>' for url, label in labels.items())
    return f"<ul>{entries}</ul>"
