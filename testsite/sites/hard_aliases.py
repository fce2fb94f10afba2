"""The half of the hard site that must merge."""

import json
import time
from base64 import urlsafe_b64encode
from collections.abc import Callable
from functools import partial
from urllib.parse import quote

from testsite.site import Answer, Site, Visit, html, prose, redirect
from testsite.sites.template import article, page

Render = Callable[[str, str, Visit], str | Answer]
"""From a topic and its main address to one page."""


def _add_kind(site: Site, kind: str, render: Render, *spellings: str, contents: int = 2) -> None:
    for number in range(1, contents + 1):
        topic, path = f"{kind.capitalize()} {number}", f"/{kind}/{number}"
        for spelling in ("{}", *(spellings or ("{}?from=feed", "/also{}"))):
            site.add(spelling.format(path), partial(render, topic, path), topic)


def add_aliases(site: Site) -> None:
    _add_kind(site, "undeclared", lambda topic, path, visit: page(article(topic)))
    _add_kind(site, "selfish", lambda topic, path, visit: page(article(topic), visit.path))
    _add_kind(site, "dead", lambda topic, path, visit: page(article(topic), f"/gone{path}"))
    _add_kind(site, "homesick", lambda topic, path, visit: page(article(topic), "/"))
    _add_kind(site, "loop", _looping, "/also{}")
    _add_kind(site, "trail", _with_trail)
    _add_kind(site, "print", _printable, "{}/print")
    _add_kind(site, "moved", _moved, "/formerly{}")
    _add_kind(site, "reply", _with_reply_form, "{}?reply=Ada", "{}?reply=Lin")
    _add_kind(site, "share", _with_share_links)
    _add_kind(site, "encoding", _encoded, "{}?charset=gbk")
    _add_kind(site, "wrapper", _wrapped, "{}?layout=b")
    _add_kind(site, "analytics", _with_analytics)
    _add_kind(site, "shell", _shell)
    _add_kind(site, "pdf", _pdf)
    _add_kind(site, "json", _json)


def _looping(topic: str, path: str, visit: Visit) -> str:
    return page(article(topic), f"/also{path}" if visit.path == path else path)


def _with_trail(topic: str, path: str, visit: Visit) -> str:
    trail = f'<div class="breadcrumbs">You came by <a href="/">{prose(visit.number, 1)}</a></div>'
    return page(article(topic), around=trail)


def _printable(topic: str, path: str, visit: Visit) -> str:
    if visit.path == path:
        return page(article(topic), head='<meta property="og:image" content="/logo.png">')
    return html(f'<div id="print">{article(topic)}</div>', title=f"Print: {topic}")


def _moved(topic: str, path: str, visit: Visit) -> str:
    notice = f'<div>(Redirected from <a href="{visit.path}">an older name</a>)</div>'
    return page(article(topic, "" if visit.path == path else notice), path)


def _with_reply_form(topic: str, path: str, visit: Visit) -> str:
    name = visit.path.partition("reply=")[2]
    form = (
        f"<h3>{f'Reply to {name}' if name else 'Leave a comment'}</h3>"
        f'<form method="post"><textarea name="text"></textarea>'
        f'<input type="hidden" name="parent" value="{len(name)}"><button>Send</button></form>'
    )
    return page(article(topic) + form)


def _with_share_links(topic: str, path: str, visit: Visit) -> str:
    here = quote(visit.origin + visit.path, safe="")
    share = (
        f'<a href="mailto:?body={here}">Send this</a> <a href="{path}">Permalink</a>'
        f'<form><input type="hidden" name="next" value="{visit.path}"></form>'
    )
    return page(article(topic, share))


def _encoded(topic: str, path: str, visit: Visit) -> Answer:
    charset = "gbk" if "gbk" in visit.path else "utf-8"
    text = page(article(topic, "<p>龙井茶产于杭州西湖。</p>"))
    return Answer(text.encode(charset), content_type=f"text/html; charset={charset}")


def _wrapped(topic: str, path: str, visit: Visit) -> str:
    content = article(topic)
    return page(
        content if visit.path == path else f'<section class="trial"><div>{content}</div></section>'
    )


def _with_analytics(topic: str, path: str, visit: Visit) -> str:
    return page(
        article(topic), path, f"<script>track({{bucket: '{prose(visit.path, 1)}'}})</script>"
    )


def _shell(topic: str, path: str, visit: Visit) -> str:
    data = json.dumps({"name": topic, "text": prose(topic)})
    return html(f'<div id="app"></div><script type="application/json">{data}</script>', title="App")


def _pdf(topic: str, path: str, visit: Visit) -> Answer:
    return Answer(b"%PDF-1.4\n\0" + prose(topic).encode(), content_type="application/pdf")


def _json(topic: str, path: str, visit: Visit) -> Answer:
    return Answer(
        json.dumps({"topic": topic, "text": prose(topic)}), content_type="application/json"
    )


def add_noisy_aliases(site: Site) -> None:
    def inside(noise: Callable[[Visit], str]) -> Render:
        return lambda topic, path, visit: page(article(topic, noise(visit)))

    _add_kind(site, "counter", inside(view_counter), contents=3)
    _add_kind(site, "advert", inside(_advert), contents=3)
    _add_kind(site, "recommended", inside(_recommendations), contents=3)
    _add_kind(site, "seconds", inside(lambda _: f"<p>It is now {time.strftime('%H:%M:%S')}.</p>"))
    _add_kind(site, "minutes", inside(_minute_clock))
    _add_kind(site, "plain", _plain_markup, contents=3)
    _add_kind(site, "nonce", _with_nonce)


def view_counter(visit: Visit) -> str:
    return f'<span class="views">Read {1000 + visit.number} times</span>'


def _advert(visit: Visit) -> str:
    slogan = prose(("advert", visit.chance().random()), 1)
    name = slogan.split()[0].lower()
    banner = f'<img src="/{visit.number}.png">{slogan}'
    return f'<div class="sponsor"><a href="mailto:{name}{visit.number}">{banner}</a></div>'


def _recommendations(visit: Visit) -> str:
    picks = visit.chance().sample(range(10_000), 3)
    items = "".join(f'<li><a href="#pick-{pick}">{prose(pick, 1)[:40]}</a></li>' for pick in picks)
    return f'<div class="more"><h2>You may also like</h2><ul>{items}</ul></div>'


def _minute_clock(visit: Visit) -> str:
    return f"<p>Shop time: {time.strftime('%d %b %Y, %H:%M')}</p>"


def _plain_markup(topic: str, path: str, visit: Visit) -> str:
    token = visit.chance().randbytes(16).hex()
    cells = (f"<b>{topic}</b>", prose(topic), f"{time.time():.6f}", token)
    return html(
        f"<table>{''.join(f'<tr><td>{cell}</td></tr>' for cell in cells)}</table>", title=topic
    )


def _with_nonce(topic: str, path: str, visit: Visit) -> str:
    chance = visit.chance()
    trace, csrf = chance.randbytes(12).hex(), urlsafe_b64encode(chance.randbytes(33)).decode()
    script = f'<script>var trace = "{trace}"; start(trace)</script>'
    token = f'<form><input type="hidden" name="csrf" value="{csrf}"></form>'
    return page(article(topic, token), head=script)


def add_url_aliases(site: Site) -> None:
    site.add("/docs", redirect("/docs/"))
    site.add("/docs/", page(article("Docs")), "docs", linked=False)
    site.add("/offer?utm_source=m", redirect("/offer"))
    site.add("/offer", page(article("Offer")), "offer")
    site.add("/help", page(article("Help")), "help", linked=False)
    site.linked += ("/help#top", "/help#end")
    site.truth |= {"/help#top": "help", "/help#end": "help"}
    for session in ("A1", "B2"):
        onward = f'<a href="/cat;jsessionid={session}">This shelf</a>'
        site.add(f"/cat;jsessionid={session}", page(article("Shelf", onward)), "shelf")
    for path, topic in (("/blog", "Blog"), ("/blog?page=0", "Blog"), ("/blog?page=1", "Older")):
        site.add(path, page(f"<h1>Blog</h1><p>{prose(topic)}</p>", "/blog"), topic)
