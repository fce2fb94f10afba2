"""``canonbot dedupe``, on archives that warcio and wget write."""

import gzip
import json
import shutil
import subprocess
from functools import partial

import pytest

from canonbot.cli import main
from canonbot.errors import StoreError
from canonbot.stores.sqlite import SqliteStore
from tests.archives.writing import Archive, dedupe
from tests.conftest import need
from testsite.scoring import score
from testsite.site import Site
from testsite.sites import basic
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page


@pytest.fixture(params=[True, False], ids=["gzipped", "plain"])
def archive(request, tmp_path):
    return Archive(tmp_path / "site.warc", request.param)


def test_encodings_redirects_and_revisits(archive):
    body = page(article("Tea")).encode()
    packed = gzip.compress(body)
    digest = archive.add("/plain", body)
    archive.add("/zipped", packed, headers=[("Content-Encoding", "gzip")])
    chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed), packed)
    archive.add(
        "/both", chunked, headers=[("Content-Encoding", "gzip"), ("Transfer-Encoding", "chunked")]
    )
    archive.add("/moved", status="301 Moved", headers=[("Location", "/plain")])
    archive.revisit("/again", digest, of="/plain")
    archive.add("/other", page(article("Coffee"), "/plain"))
    archive.add("/lonely", page(article("Milk"), "/absent"))
    status, rows = dedupe(archive.close(), "--fail-on", "error")
    assert status == 1
    aliases = {url for url, row in rows.items() if row["group"] == rows["/plain"]["group"]}
    assert aliases == {"/plain", "/zipped", "/both", "/moved", "/again"}
    assert "target-differs" in rows["/other"]["findings"]
    assert rows["/lonely"]["chain_end"] == "unfetched"


@pytest.mark.parametrize(
    ("second_capture", "groups"),
    [("2026-01-01T10:00:30Z", 1), ("2026-03-01T10:00:00Z", 2), (None, 2)],
)
def test_only_captures_close_in_time_teach_noise(archive, second_capture, groups):
    for number, date in enumerate(filter(None, ("2026-01-01T10:00:00Z", second_capture))):
        for offset, path in enumerate(("/a", "/b")):
            archive.add(
                path, page(article("Tea", f"<i>Read {number * 2 + offset} times</i>")), date=date
            )
    _, rows = dedupe(archive.close())
    assert len({row["group"] for row in rows.values()}) == groups
    assert ("near-duplicate" in rows["/b"]["findings"]) == (groups == 2)


@pytest.mark.parametrize("missing", [30, 200, 600])
def test_a_truncated_archive_gives_the_results_so_far(archive, capsys, missing):
    for number in range(5):
        archive.add(f"/{number}", page(article(f"T{number}")))
    path = archive.close()
    path.write_bytes(path.read_bytes()[:-missing])
    status, rows = dedupe(path)
    assert (status, sorted(rows)) == (2, ["/0", "/1", "/2", "/3"])
    assert "cut short or damaged after 4 records" in capsys.readouterr().err
    assert json.loads((path.parent / "out" / "stats.json").read_bytes())["partial"]


@pytest.mark.parametrize("content", [b"<html>Not an archive</html>\n", b""])
def test_another_kind_of_file_is_named_and_replaces_no_results(tmp_path, capsys, content):
    (path := tmp_path / "notes.warc").write_bytes(content)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "pages.jsonl").write_text('{"url": "earlier"}\n')
    assert dedupe(path) == (2, {"earlier": {"url": "earlier"}})
    assert "notes.warc" in capsys.readouterr().err


def test_a_state_that_fails_stops_the_command_at_once(archive, monkeypatch, capsys):
    calls = []

    async def full(store, body):
        calls.append(body)
        raise StoreError("The disk is full.")

    monkeypatch.setattr(SqliteStore, "spool", full)
    for name in ("Tea", "Pots"):
        archive.add(f"/{name}", page(article(name)))
    assert dedupe(archive.close()) == (2, {})
    assert len(calls) == 1 and "The disk is full" in capsys.readouterr().err


def test_paths_take_placeholders(archive, tmp_path):
    archive.add("/tea", page(article("Tea")))
    assert main(["dedupe", str(archive.close()), "-o", f"{tmp_path}/%(name)s/%(time)s"]) == 0
    assert list(tmp_path.glob("archive/2*/pages.jsonl"))


def site_with_a_counter():
    site = Site()
    for topic in ("T0", "T1", "T2"):
        for copy in range(3):
            site.add(f"/{topic}?copy={copy}", partial(counted, topic), topic)
    return site


def counted(topic, visit):
    return page(article(topic, view_counter(visit)))


@pytest.mark.parametrize("make", [basic, site_with_a_counter])
def test_what_wget_writes(web, tmp_path, make):
    wget, site = need(shutil.which("wget"), "wget"), web.serve(make())
    urls = "".join(f"{site.origin}{path}\n" for path in site.linked * 2)
    command = [wget, "--no-proxy", "-q", "-i", "-", "-O", "bodies", "--warc-file", "site"]
    subprocess.run(command, input=urls.encode(), cwd=tmp_path, check=True)
    _, rows = dedupe(tmp_path / "site.warc.gz", origin=site.origin)
    found = score({url: row["group"] for url, row in rows.items()}, site.truth)
    assert found == (len(set(site.truth.values())), 0, 0, 0)
