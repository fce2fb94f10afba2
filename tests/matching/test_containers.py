"""XML, ZIP and PDF are compared by what they hold."""

import struct
import sys
import time
import zlib
from io import BytesIO
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import pytest
from pypdf import PdfWriter

from canonbot.core import limits
from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import Tie
from canonbot.core.reader import Reader
from canonbot.matching import earlier
from tests.harness import IN_ORDER, Follower
from tests.pages import read
from tests.records.nightly import Nightly
from testsite.site import Answer, Site, prose

TEXT = prose("tea", 6)


def feed(built="04:00:00", published="09:00:00", entry="<title>Tea</title>"):
    return (
        '<?xml version="1.0"?>\n<rss version="2.0"><channel><title>News</title>\n'
        f"<lastBuildDate>Tue, 29 Dec 2026 {built} GMT</lastBuildDate>\n<item>{entry}"
        f"<pubDate>Mon, 02 Mar 2026 {published} GMT</pubDate><description>{TEXT}</description>"
        "</item></channel></rss>"
    ).encode()


def zipped(members=(("a.txt", TEXT), ("b.txt", "5")), year=2020, method=ZIP_DEFLATED, comment=b""):
    with ZipFile(buffer := BytesIO(), "w") as archive:
        archive.comment = comment
        for name, text in members:
            archive.writestr(ZipInfo(name, (year, 1, 1, 0, 0, 0)), text, method)
    return buffer.getvalue()


def pdf(year=2020, packs=False, **changes):
    """One page with a drawing, a scan, a form field, a note and an attachment."""
    parts = {"text": "Tea", "line": "9 9", "scan": "\1\2\3\4", "field": "Ann", "note": "Seen"}
    parts |= {"attached": "5 kg", "title": "Prices", **changes}
    text = f"BT ({parts['text']}) Tj ET" if parts["text"] else ""

    def stream(content, entries=""):
        data = zlib.compress(content.encode()) if packs else content.encode()
        entries += "/Filter/FlateDecode" if packs else ""
        return f"<<{entries}/Length {len(data)}>>\nstream\n{data.decode('latin-1')}\nendstream"

    xmp = f"<x><date>{year}-01-01T00:00:00Z</date><id>uuid:{year:032}</id></x>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[6 0 R]>>/Metadata 9 0 R"
        "/Names<</EmbeddedFiles<</Names[(a)<</F(a)/EF<</F 7 0 R>>>>]>>>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R"
        f"/Resources<</XObject<</I 5 0 R>>>>/Annots[<</Subtype/Text/Contents({parts['note']})>>]>>",
        stream(f"{text} 0 0 m {parts['line']} l S /I Do"),
        stream(parts["scan"], "/Subtype/Image/Width 2/Height 2/ColorSpace/DeviceGray"),
        f"<</FT/Tx/T(name)/V({parts['field']})>>",
        stream(parts["attached"], "/Type/EmbeddedFile"),
        f"<</Title({parts['title']})/CreationDate(D:{year}0101)/ModDate(D:{year}0102)>>",
        stream(xmp, "/Type/Metadata/Subtype/XML"),
    ]
    body, table = "%PDF-1.7\n", "xref\n0 10\n0000000000 65535 f \n"
    for number, one in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{one}\nendobj\n"
    trailer = f"trailer\n<</Size 10/Root 1 0 R/Info 8 0 R/ID[<{year}><{year}>]>>"
    return f"{body}{table}{trailer}\nstartxref\n{len(body)}\n%%EOF\n".encode("latin-1")


def pdf_with_object_streams(*values):
    """Its catalog leads to each value, and each stands in an object stream of its own."""
    numbers = range(2, 2 + 2 * len(values), 2)
    body = b"%PDF-1.7\n"
    table = [(0, 0), (1, len(body))]
    references = b" ".join(b"%d 0 R" % number for number in numbers)
    body += b"1 0 obj\n<</Type/Catalog/Values[%s]>>\nendobj\n" % references

    def stream(number, entries, data):
        head = b"%d 0 obj\n<<%s/Length %d>>" % (number, entries, len(data))
        return b"%s\nstream\n%s\nendstream\nendobj\n" % (head, data)

    for number, value in zip(numbers, values, strict=True):
        table += [(2, number + 1), (1, len(body))]
        entries = b"/Type/ObjStm/N 1/First 10/Filter/FlateDecode"
        body += stream(number + 1, entries, zlib.compress(b"%-7d 0 %s " % (number, value)))
    rows = b"".join(struct.pack(">BIB", kind, place, 0) for kind, place in table)
    xref = stream(len(table), b"/Type/XRef/W[1 4 1]/Root 1 0 R/Size %d" % len(table), rows)
    return body + xref + b"startxref\n%d\n%%%%EOF\n" % len(body)


def encrypted():
    writer = PdfWriter(clone_from=BytesIO(pdf()))
    writer.encrypt("", "owner")
    writer.write(buffer := BytesIO())
    return buffer.getvalue()


def is_same(a, b):
    this, other = read(a, "/a", encoding=""), read(b, "/b", encoding="")
    if not (this.has_blocks and other.has_blocks):
        return this.content.digest == other.content.digest
    blocks = Reader().block_list(this, a), Reader().block_list(other, b)
    return PageDiff(*blocks, (), Tie.NONE, False).same


def is_read_as_bytes(data):
    page = read(data, encoding="")
    return page.comparable and not page.has_blocks and page.content.digest == page.body


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ('<a x="1" y="2"/>', "<a y='2' x='1'></a>", True),
        ("<a>x &amp; y</a>", "<a>x <![CDATA[&]]> y</a>", True),
        ("<a>1</a><b>2</b>", "<b>2</b><a>1</a>", False),
        ("<a>1</a><a>2</a>", "<a>2</a><a>1</a>", False),
        ("<a><a>1</a></a>", "<a>1</a>", False),
        ("<a><b>1</b></a><c>2</c>", "<a><b>1</b><c>2</c></a>", False),
        ('<a x="1"/>', '<a x="2"/>', False),
        ('<a x="1"/>', "<a><x>1</x></a>", False),
        ('<n:a xmlns:n="urn:one"/>', '<n:a xmlns:n="urn:two"/>', False),
        ("<a>Not <b>green</b> tea</a>", "<a>Not <b>green</b> oak</a>", False),
        ("<a>Not<b>green</b></a>", "<a><b>green</b>Not</a>", False),
        ("<a/><!-- 5 kg -->", "<a/><!-- 6 kg -->", False),
        ("<self>http://shop.test/a</self>", "<self>http://shop.test/b</self>", True),
        ("<self>http://shop.test/a</self>", "<self>http://shop.test/b</self><soldOut/>", False),
    ],
)
def test_what_counts_in_xml(a, b, same):
    assert is_same(feed(entry=a), feed(entry=b)) == same


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ({"year": 2021}, True),
        ({"method": ZIP_STORED}, True),
        ({"members": [("b.txt", "5"), ("a.txt", TEXT)]}, True),
        ({"members": [("a.txt", TEXT), ("b.txt", "6")]}, False),
        ({"members": [("a.txt", TEXT), ("c.txt", "5")]}, False),
        ({"members": [("a.txt", "5"), ("b.txt", TEXT)]}, False),
        ({"members": [("a.txt", TEXT), ("b.txt", "5"), ("empty/", "")]}, False),
        ({"comment": b"Draft"}, False),
    ],
)
def test_what_counts_in_a_zip(other, same):
    assert is_same(zipped(), zipped(**other)) == same


@pytest.mark.parametrize("part", ["text", "line", "scan", "field", "note", "attached", "title"])
def test_every_part_of_a_pdf_counts_even_with_no_text(part):
    assert is_same(pdf(text=""), pdf(2021, packs=True, text=""))
    assert not is_same(pdf(text=""), pdf(**{"text": "", part: "8 88"}))


UNREADABLE = {
    "entity": b'<!DOCTYPE a [<!ENTITY e "tea">]><a>&e;</a>',
    "outside": b'<!DOCTYPE a SYSTEM "a.dtd"><a x="&e;"/>',
    "broken xml": feed()[:-3],
    "unknown encoding": b'<?xml version="1.0" encoding="tea"?><a/>',
    "deep xml": b"<a>" * 101 + b"</a>" * 101,
    "broken zip": zipped()[:-30],
    "damaged member": zipped(method=ZIP_STORED).replace(TEXT[:9].encode(), b"123456789"),
    "two zips": zipped([("c", "6")]) + zipped(),
    "bzip2": zipped(method=ZIP_BZIP2),
    "broken pdf": pdf()[:-200],
    "damaged stream": pdf(packs=True).replace(b"stream\nx", b"stream\ny"),
    "encrypted pdf": encrypted(),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_whole_is_compared_as_bytes(name):
    assert is_read_as_bytes(UNREADABLE[name])


@pytest.mark.parametrize(
    ("limit", "value", "make"),
    [
        ("MAX_JSON_SIZE", 100, feed),
        ("MAX_XML_TAGS", 10, feed),
        ("MAX_CONTAINER_SIZE", 100, zipped),
        ("MAX_INFLATED", 100, zipped),
        ("MAX_MEMBERS", 1, zipped),
        ("MAX_INFLATED", 100, lambda: pdf(packs=True)),
        ("MAX_PDF_VALUES", 20, pdf),
        ("MAX_PDF_OBJECT_STREAMS", 40, lambda: pdf_with_object_streams(*[b"(Tea)"] * 3)),
    ],
)
def test_past_a_limit_it_is_compared_as_bytes(limit, value, make, monkeypatch):
    assert not is_read_as_bytes(make())
    monkeypatch.setattr(limits, limit, value)
    assert is_read_as_bytes(make())


def test_a_value_in_an_object_stream_counts():
    tea, spaced, oak = map(pdf_with_object_streams, (b"[(Tea)]", b"[ (Tea) ]", b"[(Oak)]"))
    assert is_same(tea, spaced) and not is_same(tea, oak)


def test_an_object_stream_past_the_limit_is_not_parsed():
    data = pdf_with_object_streams(b"[%s]" % (b"[%s]" % (b"[]" * 1_000) * 10_000))
    started = time.process_time()
    assert is_read_as_bytes(data)
    assert time.process_time() - started < 1


def test_without_the_extra_a_pdf_is_compared_as_bytes(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    assert is_read_as_bytes(pdf())


class Files(Follower):
    allowed_domains = ["127.0.0.1"]

    def items(self, response):
        item = {"url": response.url, "size": len(response.body), "body": response.body}
        if response.url.endswith(".xml"):
            item["text"] = response.text
        yield item


def serving(files):
    site, types = Site(), {"xml": "rss+xml", "zip": "zip", "pdf": "pdf"}
    for path, make in files.items():
        kind = f"application/{types[path[-3:]]}"
        site.add(path, lambda v, make=make, kind=kind: Answer(make(v.number), content_type=kind))
    return site


def made_on_request(**more):
    """Two copies of each kind of file, and a third that differs."""

    def clock(number):
        return f"04:{number // 60:02}:{number % 60:02}"

    files = {}
    for name in "ab":
        files[f"/{name}.xml"] = lambda n: feed(clock(n))
        files[f"/{name}.zip"] = lambda n: zipped(year=2000 + n, method=n % 2 * ZIP_DEFLATED)
        files[f"/{name}.pdf"] = lambda n: pdf(2000 + n, packs=n % 2)
    files["/c.xml"] = lambda n: feed(clock(n), published="09:30:00")
    files["/c.zip"] = lambda n: zipped([("a.txt", TEXT), ("b.txt", "6")], 2000 + n)
    files["/c.pdf"] = lambda n: pdf(2000 + n, field="Bo")
    return serving(files | more)


def test_files_that_are_made_on_request_arrive_once(web, tmp_path):
    nightly = Nightly(web, str(tmp_path / "state"), Files, **IN_ORDER)
    nightly.crawl(made_on_request())
    assert nightly.result.paths == [f"/{n}.{kind}" for n in "ac" for kind in ("pdf", "xml", "zip")]
    site = made_on_request(**{"/c.pdf": lambda n: pdf(field="Cy")})
    site.answer("/", "", {})  # so that each file is made at another time
    nightly.crawl(site)
    assert nightly.result.paths == ["/c.pdf"]


def test_a_path_in_xml_can_be_ignored(web):
    site = serving({"/a.xml": lambda n: feed("04:00:00"), "/b.xml": lambda n: feed("05:00:00")})
    assert len(web.crawl(site, Files).items) == 2
    assert len(web.crawl(site, Files, CANONBOT_IGNORE_JSON="rss.channel.lastBuildDate").items) == 1


def test_a_spider_that_reads_what_was_excused_keeps_both(web):
    class Dated(Files):
        def items(self, response):
            member = ZipFile(BytesIO(response.body)).infolist()[0]
            yield {"url": response.url, "year": member.date_time[0]}

    site = serving(dict.fromkeys(("/a.zip", "/b.zip"), lambda n: zipped(year=2000 + n)))
    assert web.crawl(site, Dated).paths == ["/a.zip", "/b.zip"]


def test_files_that_were_stored_by_their_bytes_are_not_delivered_again(web, tmp_path, monkeypatch):
    def site(names):
        kinds = {"xml": lambda n: feed(), "zip": lambda n: zipped(), "pdf": lambda n: pdf()}
        return serving({f"/{name}.{kind}": kinds[kind] for name in names for kind in kinds})

    nightly = Nightly(web, str(tmp_path / "state"), Files, **IN_ORDER)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_JSON_SIZE", 0)
        patch.setattr(limits, "MAX_CONTAINER_SIZE", 0)
        patch.setattr(earlier, "_digest_of_the_code", lambda: "an older release")
        assert len(nightly.crawl(site("ab"))) == 3
    assert nightly.crawl(site("cba")) == nightly.changes == []
