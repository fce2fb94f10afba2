"""Bodies as archives hold them: coded, chunked or cut short."""

import gzip
import zlib

import brotli

from canonbot.tools.archives import bodies
from testsite.sites.template import article, page

TEA, COFFEE = (page(article(topic)).encode() for topic in ("Tea", "Coffee"))


CODINGS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda body: brotli.compress(body, quality=1),
    "zstd": bodies.zstd.compress,
}


CHUNKED = ("Transfer-Encoding", "chunked")


def coded(name):
    return [("Content-Encoding", name)]


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


START = TEA[:300]


CUT_SHORT = {
    "length": {"body": START, "headers": [("Content-Length", str(len(TEA)))]},
    "marked": {"body": START, "warc": {"WARC-Truncated": "time"}},
    "segment": {"body": START, "warc": {"WARC-Segment-Number": "1"}},
    "range": {"body": START, "status": "206 Partial Content"},
    "in-a-chunk": {"body": chunk(TEA)[:300], "headers": [CHUNKED]},
    "after-a-chunk": {"body": chunk(START), "headers": [CHUNKED]},
    "in-a-size": {"body": b"1f", "headers": [CHUNKED]},
    "head": {"headers": [("Content-Length", str(len(TEA)))]},
    "empty": {},
    "unknown-coding": {"body": b"\x1f\x9d\x90\x01", "headers": coded("compress")},
    **{name: {"body": pack(TEA)[:-20], "headers": coded(name)} for name, pack in CODINGS.items()},
}
