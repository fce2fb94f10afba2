"""Which capture stands for a page, and how its body is read."""

import gzip
import tracemalloc
import zlib

import brotli
import pytest
from scrapy.http import Headers

from canonbot.tools.archives import bodies
from tests.archives.bodies import CHUNKED, CODINGS, COFFEE, CUT_SHORT, TEA, chunk, coded
from tests.archives.writing import Archive, dedupe, groups
from testsite.sites.template import article, page


def test_every_spelling_of_a_body_is_read_as_html(archive):
    body = page(article("Tea"), "/plain").encode()
    body = body[body.index(b"<head") :]  # only Content-Type says that this is HTML
    spellings = {
        **{name: (pack(body), coded(name)) for name, pack in CODINGS.items()},
        **{f"stored-decoded-{name}": (body, coded(name)) for name in (*CODINGS, "none")},
        "raw-deflate": (zlib.compress(body)[2:-4], coded("deflate")),
        "twice": (brotli.compress(gzip.compress(body)), coded("X-Gzip, BR")),
        "members": (gzip.compress(body[:99]) + gzip.compress(body[99:]), coded("gzip")),
        "frames": (
            bodies.zstd.compress(body[:99]) + bodies.zstd.compress(body[99:]),
            coded("zstd"),
        ),
        "junk": (gzip.compress(body) + b"<!-- cached -->", coded("gzip")),
        "trailer": (chunk(body) + b"0\r\nA: b\r\n\r\n", [("Transfer-Encoding", "Chunked")]),
        "stored-dechunked": (body, [CHUNKED]),
    }
    archive.add("/plain", body)
    for name, (data, headers) in spellings.items():
        archive.add(f"/{name}.php", data, headers=headers)
    _, rows = dedupe(archive.close())
    assert len(rows) == len(spellings) + 1
    assert len(groups(rows)) == 1
    assert {row["title"] for row in rows.values()} == {"Tea"}


@pytest.mark.parametrize("coding", CODINGS)
def test_a_body_is_decoded_only_up_to_the_limit(archive, monkeypatch, coding):
    monkeypatch.setattr(bodies, "MAX_CAPTURE", 2**16)
    archive.add("/tea", TEA)
    archive.add("/huge", CODINGS[coding](TEA + b" " * 2**24), headers=coded(coding))
    _, rows = dedupe(archive.close())
    assert rows["/huge"]["findings"] == ["limit-exceeded"]
    data = CODINGS[coding](b" " * 2**24)
    tracemalloc.start()
    bodies.whole_body(data, Headers(coded(coding)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


@pytest.mark.parametrize("kind", CUT_SHORT)
def test_a_cut_short_capture_gives_way_and_merges_nothing(archive, kind):
    for path in ("/tea", "/coffee", "/cut-1", "/cut-2"):
        archive.add(path, **CUT_SHORT[kind])
    archive.add("/tea", TEA)
    archive.add("/coffee", COFFEE)
    archive.add("/copy", TEA)
    archive.add("/copy", **CUT_SHORT[kind])
    _, rows = dedupe(archive.close())
    assert groups(rows) == [["/coffee"], ["/copy", "/tea"], ["/cut-1"], ["/cut-2"]]


@pytest.mark.parametrize("request_first", [True, False])
def test_only_the_reply_to_a_get_is_a_page(archive, request_first):
    for path, body in (("/tea", TEA), ("/coffee", COFFEE)):
        archive.exchange("HEAD", path, request_first=request_first)
        archive.exchange("POST", path, page(article("Thanks")), request_first=request_first)
        archive.exchange("GET", path, body, request_first=request_first)
    archive.exchange("HEAD", "/refused", status="405 No", request_first=request_first)
    _, rows = dedupe(archive.close())
    assert {url: row["title"] for url, row in rows.items()} == {"/tea": "Tea", "/coffee": "Coffee"}


@pytest.mark.parametrize(
    "order",
    [
        "POST thanks GET tea",
        "thanks POST tea GET",
        "thanks tea other POST GET",
        "POST thanks tea",
        "thanks tea other GET linked-POST",
    ],
)
def test_a_post_is_known_by_a_request_that_is_unlinked_or_late(archive, order):
    thanks_id = "<urn:uuid:1>"
    steps = {
        "POST": lambda: archive.request("POST", "/tea"),
        "linked-POST": lambda: archive.request("POST", "/tea", {"WARC-Concurrent-To": thanks_id}),
        "GET": lambda: archive.request("GET", "/tea"),
        "thanks": lambda: archive.add("/tea", COFFEE, warc={"WARC-Record-ID": thanks_id}),
        "tea": lambda: archive.add("/tea", TEA),
        "other": lambda: archive.add("/other", page(article("Other"))),
    }
    for step in order.split():
        steps[step]()
    assert dedupe(archive.close())[1]["/tea"]["title"] == "Tea"


def test_an_interim_reply_hides_no_page(archive):
    final = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    archive.add("/tea", final + TEA, "100 Continue")
    archive.add("/coffee", b"HTTP/1.1 103 Early Hints\r\n\r\n" + final + COFFEE, "103 Early Hints")
    archive.add("/nothing", b"", "100 Continue")
    status, rows = dedupe(archive.close())
    assert (status, sorted(row["title"] for row in rows.values())) == (0, ["Coffee", "Tea"])


def test_a_meta_refresh_is_a_redirect(archive):
    archive.add("/print", page(article("Tea"), "/old"))
    archive.add("/old", '<meta http-equiv="refresh" content="0; url=/tea"><p>Moved</p>')
    archive.add("/tea", TEA)
    _, rows = dedupe(archive.close())
    assert groups(rows) == [["/old", "/print", "/tea"]]
    assert rows["/print"]["findings"] == ["declaration-relative", "target-redirects"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_revisit_gets_the_version_that_it_repeats(archive, tmp_path, order):
    revisits = Archive(tmp_path / "revisits.warc.gz")
    later = "2026-02-01T10:00:00Z"
    revisits.revisit("/tea", archive.add("/news", TEA), of="/news")
    revisits.revisit("/coffee", archive.add("/news", COFFEE, date=later), of="/news")
    revisits.revisit("/other-digest", "md5:0", of="/news", date=later)
    revisits.revisit("/not-modified", "sha1:" + "B" * 32, of="/news", status="304 Not Modified")
    revisits.revisit("/missing", "sha1:" + "A" * 32, of="/news")
    status, rows = dedupe(*[archive.close(), revisits.close()][::order])
    assert status == 0
    assert groups(rows) == [["/coffee", "/other-digest"], ["/news", "/not-modified", "/tea"]]


def test_a_revisit_is_a_first_capture_and_needs_no_spool(archive):
    body = page(article("Tea"), "tea")
    digest = archive.add("/a/tea", body)
    archive.add("/b/tea", **CUT_SHORT["length"])
    archive.revisit("/b/tea", digest, of="/a/tea")
    archive.add("/b/tea", COFFEE)
    _, rows = dedupe(archive.close(), "--set", "CANONBOT_SPOOL_MB=0")
    assert rows["/b/tea"]["title"] == "Tea"
    assert rows["/b/tea"]["declarations"][0]["url"] == "/b/tea"


def test_what_was_left_out_is_said(archive, caplog):
    archive.add("/tea", TEA)
    archive.revisit("/lost", "sha1:A", of="/absent")
    assert list(dedupe(archive.close())[1]) == ["/tea"]
    assert "1 revisit left out" in caplog.text


def test_noise_seen_once_leaves_a_target_unverified(archive):
    for number, path in enumerate(("/a", "/b")):
        archive.add(path, page(article("Tea", f"<i>Read {number + 5} times</i>"), "/a"))
    status, rows = dedupe(archive.close(), "--fail-on", "error")
    assert (status, len(groups(rows))) == (0, 2)
    assert "target-unverified" in rows["/b"]["findings"]
