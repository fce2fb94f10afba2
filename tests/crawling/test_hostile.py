"""Odd and hostile pages: the crawl survives within a cap on memory and CPU, and keeps every one."""

import gzip
import json
import random
import sys

import pytest

from tests.harness import ROOT, finish, options, start
from testsite.site import Answer, Site, html
from testsite.sites.template import article, page

PAST_A_LIMIT = {
    "/huge": lambda word: html("<p>Filler text. " * 3_200_000 + word),
    "/nested": lambda word: html("<div>" * 100_000 + word),
    "/nested-lists": lambda word: html("<ul><li>" * 50_000 + word + "</li></ul>" * 50_000),
    "/nested-headings": lambda word: html("<h1><div>x" * 4_000 + word),
    "/mismatched": lambda word: html("<div></x>" * 100_000 + word),
    "/nested-shapes": lambda word: html("<svg>" + "<path>" * 100_000 + "</x>" * 100_000 + word),
    "/nested-code": lambda word: html("<pre>" * 900 + " line\n" * 100_000 + word),
    "/left-open": lambda word: html(
        "<p>" + "".join(f"<b id={i}>" for i in range(900)) + "<p>x" * 15_000 + word
    ),
    "/attributes": lambda word: html(f"<p {' '.join(f'a{i}' for i in range(200_000))}>{word}"),
    "/canonicals": lambda word: html(
        word, head="".join(f'<link rel="canonical" href="/c/{i}">' for i in range(10_000))
    ),
    "/header": lambda word: Answer(html(word), headers=[("Link", "</x>; rel=next, " * 900)] * 5),
}
ODD = {
    "/binary": lambda word: Answer(random.Random(0).randbytes(300_000) + word.encode()),
    "/wrong-charset": lambda word: Answer(page(article("T", word)).encode("gbk")),
    "/no-charset": lambda word: Answer(
        page(article("T", word)).encode("gbk"), content_type="text/html"
    ),
    "/unknown-charset": lambda word: Answer(
        page(article("U", word)), content_type="text/html; charset=x"
    ),
    "/deep-json": lambda word: page(
        article("J", f'{word}<script type="application/json">{"[" * 50_000}</script>')
    ),
    "/surrogate": lambda word: page(
        article("S", f'<script type="application/json">["\\ud800{word}"]</script>')
    ),
    "/digits": lambda word: page(article("D", f"<p>{'1,' * 100_000}{word}</p>")),
    "/figures": lambda word: page(article("F", f"<p>{'a 1 ' * 50_000}{word}</p>")),
    "/deep-enough": lambda word: html(f"<h1>Deep</h1>{'<div><b>x' * 400}<main>{word}"),
    "/homes": lambda word: page(article("H", '<a href="/">Home</a> &gt; ' * 10_000 + word)),
    "/breaks": lambda word: html(f"<h1>{word}{'<br />' * 60}<ul></ul></h1>{article('B')}"),
    "/metas": lambda word: html(
        article("M", word), head='<meta name="a" />' * 2_000 + "<p><link rel=canonical href=?>"
    ),
    "/frames": lambda word: f'<html><frameset><frame src="/{word}"></frameset></html>',
}


def hostile():
    site = Site()
    for path, make in (PAST_A_LIMIT | ODD).items():
        site.add(path, make("红"))
        site.add(f"{path}?twin", make("绿"))
    bomb = Answer(gzip.compress(b" " * 300_000_000, 1), headers=[("Content-Encoding", "gzip")])
    targets = {
        "hang": Answer(delay=600),
        "reset": Answer(raw=lambda transport: transport.abortConnection()),
        "inflate": bomb,
    }
    for name, answer in targets.items():
        site.add(f"/to-{name}", page(article(name), f"/{name}"))
        site.add(f"/{name}", answer, linked=False)
    site.add("/endless", page(article("Endless"), "/endless/x"))
    site.fallback = lambda visit: page(article(visit.path), f"{visit.path}/x")
    return site


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")
def test_every_page_is_kept(web, tmp_path):
    def cap():
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    site = web.serve(hostile())
    arguments = ("runspider", ROOT / "tests" / "worker.py", "-a", f"origin={site.origin}")
    settings = options(CANONBOT_OUTPUT="out", CANONBOT_FETCH_TIMEOUT=10)
    crawl = finish(
        start("scrapy", *arguments, "-o", "items.jsonl", *settings, cwd=tmp_path, preexec_fn=cap)
    )
    assert crawl.returncode == 0
    assert "canonbot/errors" not in crawl.stderr

    def read(name):
        lines = (tmp_path / name).read_text("utf-8").replace(site.origin, "").split("\n")[:-1]
        return {row["url"]: row for row in map(json.loads, lines)}

    assert read("items.jsonl").keys() == set(site.linked)
    findings = {url: row["findings"] for url, row in read("out/pages.jsonl").items()}
    assert all("limit-exceeded" in findings[path] for path in PAST_A_LIMIT)
    assert all("target-dead" in findings[f"/to-{name}"] for name in ("hang", "reset"))
    assert "target-unverified" in findings["/to-inflate"]
    assert "chain-too-long" in findings["/endless"]
    assert sum(path.startswith("/endless/") for path in site.hits) == 5


def test_pages_that_were_cut_short_are_never_merged(web):
    def cut_short(transport):
        transport.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 9999\r\n\r\n"
        )
        transport.write(page(article("The same beginning")).encode())
        transport.loseConnection()

    site = Site()
    for path in ("/a", "/b"):
        site.add(path, Answer(raw=cut_short))
    result = web.crawl(site, DOWNLOAD_FAIL_ON_DATALOSS=False)
    assert result.paths == ["/a", "/b"]
    assert [result.pages[path]["findings"] for path in result.paths] == [["limit-exceeded"]] * 2
