"""Writing archives with warcio, and running ``canonbot dedupe`` on them."""

import json
import zipfile
from io import BytesIO

from warcio import StatusAndHeaders, WARCWriter

from canonbot.cli import main

ORIGIN = "http://shop.test"
HTML = ("Content-Type", "text/html; charset=utf-8")
DATE = "2026-01-01T10:00:00Z"


class Archive:
    def __init__(self, path, zipped=True, origin=ORIGIN):
        self.path = path
        self._origin = origin
        self._file = path.open("wb")
        self._writer = WARCWriter(self._file, gzip=zipped)

    def add(self, path, body="", status="200 OK", headers=(), date=DATE, warc=()):
        record = self._response(path, body, status, headers, {"WARC-Date": date, **dict(warc)})
        self._writer.write_record(record)
        return record.rec_headers["WARC-Payload-Digest"]

    def exchange(self, method, path, body="", status="200 OK", request_first=False):
        """The second record names the first. wget writes the request first, and warcio last."""
        line = StatusAndHeaders(f"{method} {path} HTTP/1.1", [], is_http_request=True)
        request = self._writer.create_warc_record(self._origin + path, "request", http_headers=line)
        response = self._response(path, body, status, (), {})
        first, second = (request, response) if request_first else (response, request)
        second.rec_headers.add_header("WARC-Concurrent-To", first.rec_headers["WARC-Record-ID"])
        self._writer.write_record(first)
        self._writer.write_record(second)

    def request(self, method, path, warc=()):
        line = StatusAndHeaders(f"{method} {path} HTTP/1.1", [], is_http_request=True)
        record = self._writer.create_warc_record(
            self._origin + path, "request", http_headers=line, warc_headers_dict=dict(warc)
        )
        self._writer.write_record(record)

    def _response(self, path, body, status, headers, warc):
        payload = body.encode() if isinstance(body, str) else body
        return self._writer.create_warc_record(
            self._origin + path,
            "response",
            BytesIO(payload),
            len(payload),
            http_headers=StatusAndHeaders(status, [HTML, *headers], "HTTP/1.1"),
            warc_headers_dict=warc,
        )

    def revisit(self, path, digest, of, status="200 OK", date=DATE):
        headers = StatusAndHeaders(status, [HTML], "HTTP/1.1")
        revisit = self._writer.create_revisit_record
        self._writer.write_record(
            revisit(self._origin + path, digest, self._origin + of, date, headers)
        )

    def close(self):
        self._file.close()
        return self.path


def wacz(path, *warcs, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as package:
        package.writestr("datapackage.json", '{"profile": "data-package"}')
        package.writestr("pages/pages.jsonl", '{"format": "json-pages-1.0"}')
        for warc in warcs:
            package.write(warc, f"archive/{warc.name}")
    return path


def dedupe(path, *options, origin=ORIGIN):
    """The exit status, and the rows of ``pages.jsonl`` by path."""
    results = path.parent / "out" / "pages.jsonl"
    status = main(["dedupe", str(path), *map(str, options), "--output", str(results.parent)])
    text = results.read_text("utf-8") if results.exists() else ""
    rows = map(json.loads, text.replace(origin, "").splitlines())
    return status, {row["url"]: row for row in rows}


def groups(rows):
    members = {}
    for url, row in sorted(rows.items()):
        members.setdefault(row["group"], []).append(url)
    return sorted(members.values())
