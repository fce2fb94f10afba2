"""WARC, ARC and WACZ files, and those that hold nothing to judge."""

import gzip
import shutil
import subprocess
import zipfile

import pytest
from warcio import ArchiveIterator

from canonbot.tools.archives.files import records
from tests.archives.bodies import CODINGS, COFFEE, CUT_SHORT, TEA, coded
from tests.archives.writing import ORIGIN, Archive, dedupe, groups, wacz
from tests.conftest import need
from testsite.scoring import score
from testsite.site import Site, redirect
from testsite.sites.template import article, page


def arc(path, replies, pack=bytes):
    """Version 1 of the format, from pairs of a URL and an HTTP reply."""
    fields = b"1 0 Test\nURL IP-address Archive-date Content-type Archive-length\n"
    with path.open("wb") as file:
        for url, data in [("filedesc://site.arc", fields), *replies]:
            line = f"{url} 127.0.0.1 20260101100000 text/html {len(data)}\n"
            file.write(pack(line.encode() + data + b"\n"))
    return path


def unchanging_site():
    """wget writes a revisit only where the bytes are the same."""
    site = Site()
    for number in range(10):
        path, topic = f"/tea/{number}", f"Tea {number}"
        site.add(path, page(article(topic), path), topic)
        site.add(
            f"/view.php?id={number}", page(article(topic), path, around="<nav>Back</nav>"), topic
        )
    site.add("/coffee", page(article("Coffee"), "/tea/0"), "Coffee")
    site.add("/moved", redirect("/tea/1"))
    return site


def test_one_site_gives_the_same_groups_however_it_is_archived(web, tmp_path):
    wget, site = need(shutil.which("wget"), "wget"), web.serve(unchanging_site())
    urls = "".join(f"{site.origin}{path}\n" for path in site.linked).encode()
    command = [wget, "--no-proxy", "-q", "-i", "-", "-O", "bodies", "--warc-file"]
    for options in (["first", "--warc-cdx"], ["again", "--warc-dedup", "first.cdx"]):
        subprocess.run([*command, *options], input=urls, cwd=tmp_path, check=True)
    first, again = tmp_path / "first.warc.gz", tmp_path / "again.warc.gz"
    assert b"WARC-Type: revisit" in gzip.decompress(again.read_bytes())
    with first.open("rb") as file:
        replies = [
            (r.rec_headers["WARC-Target-URI"], r.http_headers, r.content_stream().read())
            for r in ArchiveIterator(file)
            if r.rec_type == "response"
        ]

    def judged(*paths):
        status, rows = dedupe(*paths, origin=site.origin)
        assert status == 0
        return groups(rows), {url: row["findings"] for url, row in rows.items()}

    expected = judged(first)
    found = score({url: urls[0] for urls in expected[0] for url in urls}, site.truth)
    assert found == (len(set(site.truth.values())), 0, 0, 0)
    assert "target-differs" in expected[1]["/coffee"]
    assert judged(again, first) == expected
    assert judged(wacz(tmp_path / "site.wacz", again, first)) == expected
    messages = [(url, http.to_bytes() + body) for url, http, body in replies]
    assert judged(arc(tmp_path / "site.arc.gz", messages, gzip.compress)) == expected
    for coding in ("gzip", "br", "zstd"):
        archive = Archive(tmp_path / f"{coding}.warc", zipped=False, origin="")
        for url, http, body in replies:
            headers = [pair for pair in http.headers if pair[0] != "Content-Length"]
            archive.add(url, CODINGS[coding](body), http.statusline, headers + coded(coding))
        assert judged(archive.close()) == expected


def test_a_plain_arc_that_is_cut_short(tmp_path, capsys):
    head = b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n"
    replies = [(f"{ORIGIN}/tea", head + TEA), (f"{ORIGIN}/coffee", head + COFFEE)]
    path = arc(tmp_path / "site.arc", replies)
    path.write_bytes(path.read_bytes()[:-50])
    status, rows = dedupe(path)
    assert (status, list(rows)) == (2, ["/tea"])
    assert "cut short" in capsys.readouterr().err


def test_a_gzip_member_may_lack_its_closing_blank_lines(tmp_path):
    members = []
    for name, body in (("tea", TEA), ("coffee", COFFEE)):
        one = Archive(tmp_path / name, zipped=False)
        one.add(f"/{name}", body)
        members.append(gzip.compress(one.close().read_bytes().removesuffix(b"\r\n\r\n")))
    (path := tmp_path / "site.warc.gz").write_bytes(b"".join(members))
    status, rows = dedupe(path)
    assert (status, sorted(rows)) == (0, ["/coffee", "/tea"])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("ending", [b"", b"\n", b"\r\n\r\n", b"\r\n" * 5, b">\r\n\r\n"])
def test_a_block_is_read_as_it_stands_whatever_follows_it(tmp_path, pack, ending):
    inner = b"\r\nWARC/1.0\r\nContent-Length: 3\r\n\r\nTea"
    blocks = [inner, b"", inner * 2_000, TEA]
    head = (
        b"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: dns:a\r\ncontent-length: %d\r\n\r\n"
    )
    members = (pack(head % len(block) + block + ending) for block in blocks)
    (path := tmp_path / "site.warc").write_bytes(b"".join(members))
    assert [record.payload for record in records(path, lambda size: None)] == blocks


def test_a_wacz_may_be_deflated_and_hold_others(archive, tmp_path):
    archive.add("/tea", TEA)
    screenshots = Archive(tmp_path / "screenshots.warc.gz", origin="urn:view:")
    screenshots.add("/tea", b"PNG")
    inner = wacz(tmp_path / "inner.wacz", screenshots.close(), archive.close())
    status, rows = dedupe(wacz(tmp_path / "all.wacz", inner, compression=zipfile.ZIP_DEFLATED))
    assert (status, list(rows)) == (0, ["/tea"])


def test_a_wacz_that_is_cut_short_or_empty(archive, tmp_path, capsys):
    archive.add("/tea", TEA)
    path = wacz(tmp_path / "site.wacz", archive.close())
    path.write_bytes(path.read_bytes()[:-50])
    assert dedupe(path) == (2, {})
    assert "site.wacz is cut short" in capsys.readouterr().err
    assert dedupe(wacz(path)) == (2, {})
    assert "site.wacz holds no WARC" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fill", "cause"),
    [
        (lambda archive: archive.exchange("HEAD", "/tea"), "no usable record"),
        (lambda archive: archive.add("/tea", **CUT_SHORT["length"]), "no usable record"),
        (lambda archive: archive.revisit("/tea", "sha1:A", of="/tea"), "originals"),
    ],
)
def test_an_archive_with_no_usable_record_fails(archive, capsys, fill, cause):
    fill(archive)
    assert dedupe(archive.close()) == (2, {})
    error = capsys.readouterr().err
    assert "site.warc.gz" in error and cause in error


@pytest.mark.parametrize(("name", "expected"), [("dns.warc.gz", 2), ("site-meta.warc.gz", 0)])
def test_beside_a_usable_archive_only_the_log_of_wget_passes(archive, tmp_path, name, expected):
    archive.add("/tea", TEA)
    other = Archive(tmp_path / name, origin="dns:")
    other.add("shop.test", "127.0.0.1")
    status, rows = dedupe(other.close(), archive.close())
    assert (status, list(rows)) == (expected, ["/tea"])
