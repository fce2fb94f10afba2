"""The half of the hard site that must stay apart. Most of it declares one address for all."""

import json
from collections.abc import Callable
from functools import partial

from testsite.site import Answer, Site, Visit, html, prose
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page


def _add_kind(site: Site, kind: str, render: Callable[[str, Visit], str], *values: str) -> None:
    """One page for each value, in the same long article; all declare the first."""
    for index, value in enumerate(values):

        def answer(value: str, visit: Visit) -> str:
            return page(article(kind.capitalize(), render(value, visit)), f"/{kind}")

        path = f"/{kind}?v={index}" if index else f"/{kind}"
        site.add(path, partial(answer, value), f"{kind} {index}")


def _add_filled(site: Site, kind: str, markup: str, *values: str) -> None:
    _add_kind(site, kind, lambda value, _: markup.replace("%s", value), *values)


def add_variants(site: Site) -> None:
    fill = partial(_add_filled, site)
    fill("price", "<p>Price: $%s</p>", "19.99", "21.99", "24.99")
    fill("number", "<p>Rated for %s bar.</p>", "10", "20")
    fill("word", f"<p>{prose('word')} It is %s.</p>", "safe", "unsafe")
    fill("character", "<p>这款茶是%s茶。</p>", "红", "绿")
    fill("date", "<p>The fair opens on %s.</p>", "2027-03-01 10:00", "2027-03-01 14:30")
    fill("table", "<table><tr><th>Weight</th><td>%s</td></tr></table>", "4", "5")
    fill("listing", "<ul><li>%s</li></ul>", "Oak shelf", "Pine shelf", "Elm shelf")
    fill("code", "<pre>if ready:\n    start()\n%sstop()</pre>", "", "    ")
    fill("image", '<img src="/blank.gif" data-src="/photos/%s.jpg">', "red", "blue")
    fill("backdrop", '<div style="background: url(/photos/%s.jpg)"></div>', "dawn", "dusk")
    fill("embed", '<iframe src="/player/%s"></iframe>', "intro", "repair")
    fill("download", '<a href="ftp://files.invalid/%s.zip">Download</a>', "linux", "windows")
    fill("form", "<form><p>Size: %s</p><button>Add</button></form>", "small", "large")
    fill("aside", "<aside>Made in %s</aside>", "Peru", "Nepal")
    fill("header", "<header>By the %s desk</header>", "north", "south")
    fill("notice", "%s", "", "<p>Sold out</p>")
    fill("microdata", '<span itemprop="price" content="%s"></span>', "12", "14")
    fill("scripted", "<script>render({price: %s})</script>", "12.5", "14.5")
    fill(
        "option",
        "<select><option%s>Large</option></select>",
        ">Small</option><option selected",
        " selected>Small</option><option",
    )
    offers = (json.dumps({"@type": "Product", "sku": sku}) for sku in ("A-1", "A-2"))
    fill("linked-data", '<script type="application/ld+json">%s</script>', *offers)
    fill(
        "all",
        "%s",
        f"<p>{prose('one', 8)}</p><p>{prose('two', 8)}</p>",
        f"<p>{prose('one', 8)}</p>",
    )

    for language, text in (("en", "Good tea"), ("de", "Guter Tee"), ("fr", "Bon thé")):
        site.add(f"/{language}/tea", page(f"<h1>Tea</h1><p>{text}</p>", "/en/tea"), language)
    for name in ("lamp", "desk"):
        script = f'<script>window.state = {{"item": "{name}"}}</script>'
        site.add(f"/app/{name}", html(f'<div id="app"></div>{script}', "/", "App"), f"app {name}")
        loader = '<div id="app">Loading…</div><script src="/app.js"></script>'
        site.add(f"/loader/{name}", html(loader, title="App"), f"loader {name}")
        site.add(f"/blank/{name}", html(""), f"blank {name}")
        site.add(
            f"/search?q={name}",
            page(f"<h1>Search</h1><p>Nothing for {name}.</p>"),
            f"search {name}",
        )
        site.add(f"/tag/{name}", page(article("Tagged", f"<p>Tag: {name}</p>")), f"tag {name}")
        album = page(article("Album", '<img src="photo.jpg">'))
        site.add(f"/album/{name}/", album, f"album {name}")
        box = f"<aside><b>${len(name) + ord(name[0])}.00</b><button>Buy</button></aside>"
        site.add(f"/offer/{name}", page(article("Bundle"), around=box), f"offer {name}")
        wrapped = f'<form action="/post"><h1>Order</h1><p>{name}</p><textarea></textarea></form>'
        site.add(f"/legacy/{name}", html(wrapped, "/legacy/lamp"), f"legacy {name}")


def add_changing_variants(site: Site) -> None:
    def beside_counter(value: str, visit: Visit) -> str:
        return f'<div class="facts">{view_counter(visit)} <span>{value}</span></div>'

    def repriced(value: str, visit: Visit) -> str:
        return f"<p>Now ${'14.00' if visit.repeat else value}</p>"

    def selling_out(value: str, visit: Visit) -> str:
        return f'<p class="stock">{"Sold out" if visit.repeat else value}</p>'

    _add_kind(site, "counted-price", beside_counter, "$12.00", "$14.00")
    _add_kind(site, "counted-stock", beside_counter, "In stock", "Back order")
    _add_kind(site, "repriced", repriced, "12.00", "14.00", "16.00")
    _add_kind(site, "selling-out", selling_out, "In stock", "Few left", "Sold out")

    def limited(colour: str, visit: Visit) -> str:
        if visit.repeat:
            return page(f"<h1>Slow down</h1><p>Try again in {visit.number} seconds.</p>")
        return page(article("Limited", f"<p>Batch {colour}</p>"), "/limited?batch=1")

    for batch in "123":
        site.add(f"/limited?batch={batch}", partial(limited, batch), f"limited {batch}")


def add_url_variants(site: Site) -> None:
    site.add("/lot/42/", page(article("Lot 42"), "/lot/42"), "lot")
    site.add("/lot/42", Answer(status=404))
    for path in (
        *("/story?sid=1", "/story?sid=2"),
        *("/source?ref=main", "/source?ref=v2"),
        *("/ranking?sort=new", "/ranking?sort=top"),
    ):
        heading = path[1:].partition("?")[0].capitalize()
        site.add(path, page(f"<h1>{heading}</h1><pre>{prose(path)}</pre>"), path)
