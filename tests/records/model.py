"""A shop on two hosts that changes at random, and knows which rows it holds.

An address is a host's letter and a path, such as ``A/p/7``. ``/p/`` pages show one product, and
``/doc/`` pages have sections. The lists link to both, and have rows that are on no other page.
"""

import zlib
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import NamedTuple

from testsite.site import Answer, html, links, prose, redirect
from testsite.sites.template import article, page

HOSTS = {"A": "127.0.0.1", "B": "127.0.0.2"}
OTHER_HOST = {"A": "B", "B": "A"}
ROWS_PER_LIST = 3
NOT_FOUND = Answer(html("<h1>Not found</h1>"), 404)


class Entry(NamedTuple):
    """A product, a section or a row of a list."""

    sku: str
    price: int

    def __repr__(self):
        return f"{self.sku}=${self.price}"


@dataclass
class Shop:
    home: str = "A"
    """The host of the front page and the lists. The other one redirects those."""
    pages: dict[str, tuple[Entry, ...]] = field(default_factory=dict)
    unlinked: dict[str, tuple[Entry, ...]] = field(default_factory=dict)
    deleted: dict[str, tuple[Entry, ...]] = field(default_factory=dict)
    rows: list[Entry] = field(default_factory=list)
    redirects: dict[str, str] = field(default_factory=dict)
    declared: dict[str, str] = field(default_factory=dict)
    old_links: list[str] = field(default_factory=list)

    @property
    def lists(self):
        starts = enumerate(range(0, len(self.rows), ROWS_PER_LIST))
        return {f"{self.home}/list/{n}": tuple(self.rows[s : s + ROWS_PER_LIST]) for n, s in starts}

    @property
    def served(self):
        return self.pages | self.unlinked | self.lists

    @property
    def entries(self):
        """Each entry, counted once for each different page that shows it."""
        contents = {*self.pages.values(), *self.lists.values()}
        return Counter(entry for content in contents for entry in content)

    def end_of(self, address):
        while address in self.redirects:
            address = self.redirects[address]
        return address


class Editor:
    """Changes a shop. Copies stay on one host, since a key on two sites is two records."""

    STEPS = (
        "add copy copy edit edit edit split merge move move_twice delete delete restore "
        "add_section remove_section rename_section add_rows edit_row remove_rows "
        "move_to_other_host move_site"
    )

    def __init__(self, chance, is_keyed):
        self.chance, self.is_keyed = chance, is_keyed
        self.shop, self._count, self._steps = Shop(), 0, []
        for _ in range(8):
            self.add()
        for _ in range(2):
            self.shop.pages[f"A/doc/{self._number()}"] = tuple(self._entry() for _ in range(3))
        for _ in range(3):
            self.copy()
        self.shop.rows = [self._entry() for _ in range(8)]
        self._before = deepcopy(self.shop)

    def change(self):
        """Take two steps, and say which. They are dealt like cards, so each has its turn."""
        self._before, taken = deepcopy(self.shop), []
        for _ in range(2):
            if not self._steps:
                self._steps = self.STEPS.split()
                self.chance.shuffle(self._steps)
            step = self._steps.pop()
            taken.append(f"{step} {getattr(self, step)()}")
        return "; ".join(taken)

    def undo(self):
        self.shop, self._before = self._before, self.shop
        return "undo"

    def add(self):
        address = f"{self.shop.home}/p/{self._number()}"
        self.shop.pages[address] = (self._entry(),)
        return address

    def copy(self):
        source = self._pick()
        address = self._beside(source)
        self.shop.pages[address] = self.shop.pages[source]
        if self.chance.random() < 0.5:
            self.shop.declared[address] = source
        return source, address, "declared" * (address in self.shop.declared)

    def edit(self):
        address = self._pick()
        return self._rewrite(address, self._reprice(self.shop.pages[address]))

    def split(self):
        """One key has one set of values, so with a key the copy becomes another product."""
        address = self._pick()
        first, *rest = self.shop.pages[address]
        if self.is_keyed:
            self.shop.pages[address] = tuple(self._entry() for _ in (first, *rest))
        else:
            self.shop.pages[address] = (Entry(first.sku, self._number()), *rest)
        return address

    def merge(self):
        address = self._pick()
        source = self._pick(address.rpartition("/")[0])
        self.shop.pages[address] = self.shop.pages[source]
        return address, source

    def move(self):
        old = self._pick()
        new = self._beside(old)
        self._move(old, new)
        fate = self.chance.choice(["404", "redirects", "redirects and is linked"])
        if fate == "404":
            del self.shop.redirects[old]
        elif fate == "redirects and is linked":
            self.shop.old_links.append(old)
        return old, new, fate

    def move_twice(self):
        """A page that has moved before moves on, if there is one, so that chains grow."""
        moved = sorted(set(self.shop.redirects.values()) & set(self.shop.pages))
        first = self.chance.choice(moved) if moved else self._pick()
        second, third = self._beside(first), self._beside(first)
        self._move(first, second)
        self._move(second, third)
        return first, second, third

    def move_to_other_host(self):
        content = self.shop.pages[self._pick()]
        copies = [address for address, shown in self.shop.pages.items() if shown == content]
        for address in copies:
            self._move(address, OTHER_HOST[address[0]] + address[1:])
        return copies

    def move_site(self):
        old, new = self.shop.home, OTHER_HOST[self.shop.home]
        for address in [address for address in self.shop.pages if address[0] == old]:
            self._move(address, new + address[1:])
        self.shop.home = new
        return new

    def delete(self):
        address, fate = self._pick(), self.chance.choice(["deleted", "unlinked"])
        if len(self.shop.pages) <= 8:
            return "nothing"
        getattr(self.shop, fate)[address] = self.shop.pages.pop(address)
        return address, fate

    def restore(self):
        """Only what is shown nowhere else comes back, or one key could have two prices."""
        shown = {entry.sku for entry in self.shop.entries}
        for pages in (self.shop.deleted, self.shop.unlinked):
            for address, content in pages.items():
                if shown.isdisjoint(entry.sku for entry in content):
                    self.shop.pages[address] = pages.pop(address)
                    return address
        return "nothing"

    def add_section(self):
        return self._edit_sections(lambda sections: (self._entry(), *sections))

    def remove_section(self):
        return self._edit_sections(lambda sections: sections[:-1] or sections)

    def rename_section(self):
        return self._edit_sections(lambda sections: (*sections[1:], self._entry()))

    def add_rows(self):
        place = self.chance.randrange(len(self.shop.rows))
        self.shop.rows[place:place] = [self._entry() for _ in range(self.chance.randint(1, 4))]
        return place

    def edit_row(self):
        self.shop.rows = list(self._reprice(self.shop.rows))
        return ""

    def remove_rows(self):
        place = self.chance.randrange(len(self.shop.rows))
        left = self.shop.rows[:place] + self.shop.rows[place + self.chance.randint(1, 4) :]
        if len(left) <= ROWS_PER_LIST:
            return "nothing"
        self.shop.rows = left
        return place

    def _number(self):
        self._count += 1
        return self._count

    def _entry(self):
        return Entry(f"sku{self._number()}", 0)

    def _pick(self, part=""):
        addresses = sorted(address for address in self.shop.pages if part in address)
        return self.chance.choice(addresses) if addresses else None

    def _beside(self, address):
        return f"{address.rpartition('/')[0]}/{self._number()}"

    def _reprice(self, entries):
        """There are few prices, so old ones come back."""
        chosen = self.chance.choice(entries)
        price = self.chance.choice([price for price in range(3) if price != chosen.price])
        return tuple(Entry(e.sku, price) if e == chosen else e for e in entries)

    def _rewrite(self, address, content):
        old = self.shop.pages[address]
        self.shop.pages = {a: content if c == old else c for a, c in self.shop.pages.items()}
        return address, content

    def _edit_sections(self, edit):
        address = self._pick("/doc/")
        return self._rewrite(address, edit(self.shop.pages[address])) if address else "nothing"

    def _move(self, old, new):
        self.shop.pages[new] = self.shop.pages.pop(old)
        self.shop.redirects.pop(new, None)
        self.shop.redirects[old] = new


class Front:
    """Turns a shop into answers."""

    def __init__(self, origins, copies_differ, repeats_last_list):
        self.origins = origins
        self.copies_differ, self.repeats_last_list = copies_differ, repeats_last_list

    def url(self, address):
        return self.origins[address[0]] + address[1:]

    def address(self, url):
        host = next(host for host, origin in self.origins.items() if url.startswith(origin))
        return host + url.removeprefix(self.origins[host])

    def answer(self, shop, address, headers):
        host, path = address[0], address[1:]
        if address in shop.redirects:
            return redirect(self.url(shop.redirects[address]))
        if path == "/sitemap.xml":
            return self._sitemap(shop, host)
        if host != shop.home and (path == "/" or path.startswith("/list/")):
            return redirect(self.url(shop.home + path))
        body = self._body(shop, address)
        if body is None:
            return NOT_FOUND
        etag = f'"{zlib.crc32(body.encode())}"'
        answer = Answer(body, headers=[("ETag", etag)])
        if etag in headers.get("if-none-match", "").split(", "):
            return replace(answer, body="", status=304)
        return answer

    def _body(self, shop, address):
        if address[1:] == "/":
            return page(f"<h1>Shop</h1>{links(['/list/0'])}")
        if "/list/" in address:
            return self._list(shop, int(address.rpartition("/")[2]))
        content = shop.served.get(address)
        if content is None:
            return None
        extra = f"<p>{prose(address)}</p>" if self.copies_differ else ""
        canonical = self.url(shop.declared[address]) if address in shop.declared else None
        if "/doc/" in address:
            sections = (
                f'<section id="{sku}"><h2>{sku}</h2><p>{prose(sku, 1)}</p><b>${price}</b></section>'
                for sku, price in content
            )
            return page(f"<h1>Manual</h1>{''.join(sections)}{extra}", canonical)
        [(sku, price)] = content
        return page(article(sku, f"<i>{sku}</i><b>${price}</b>{extra}"), canonical)

    def _list(self, shop, number):
        lists = list(shop.lists.values())
        if number >= len(lists):
            return self._list(shop, len(lists) - 1) if self.repeats_last_list else None
        old_links = [old for old in shop.old_links if shop.end_of(old) in shop.pages]
        linked = sorted({*shop.pages, *old_links})[number :: len(lists)]
        if number + 1 < len(lists):
            linked.append(f"{shop.home}/list/{number + 1}")
        rows = "".join(f"<tr><th>{sku}</th><td><b>${n}</b></td></tr>" for sku, n in lists[number])
        return page(f"<h1>Prices</h1><table>{rows}</table>{links(map(self.url, linked))}")

    def _sitemap(self, shop, host):
        entries = []
        for address in sorted(address for address in shop.pages if address[0] == host):
            edition = repr((address, shop.pages[address], shop.declared.get(address)))
            lastmod = date(2000, 1, 1) + timedelta(zlib.crc32(edition.encode()) % 9000)
            entries.append(f"<url><loc>{self.url(address)}</loc><lastmod>{lastmod}</lastmod></url>")
        return Answer(f"<urlset>{''.join(entries)}</urlset>", content_type="application/xml")
