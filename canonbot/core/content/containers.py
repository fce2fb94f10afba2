"""One digest for all that a ZIP or a PDF holds, but for when it was made and how it is packed."""

import re
import stat
import zlib
from collections import deque
from collections.abc import Iterator
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from canonbot.core import limits
from canonbot.core.digests import digest, digest_bytes
from canonbot.core.limits import PastLimit

_KIND_OF_FILE = (stat.S_IFLNK & ~stat.S_IFREG) | stat.S_IXUSR
"""The bits of a member's mode that make it a link or a program."""
_TIME_OR_UUID = re.compile(
    rb"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)?|(?:uuid|xmp\.[di]id):[0-9A-Fa-f-]{32,36}"
)


def digest_of_container(data: bytes) -> str | None:
    """None for any other file, and for one that is broken, encrypted or past a limit."""
    if len(data) > limits.MAX_CONTAINER_SIZE:
        return None
    try:
        if data.startswith(b"PK\x03\x04"):
            return digest("zip", *_parts_of_zip(data))
        if data.startswith(b"%PDF-"):
            return digest("pdf", *_parts_of_pdf(data))
    except Exception:  # both libraries raise many kinds for a broken file; pypdf may be missing
        return None
    return None


def _parts_of_zip(data: bytes) -> Iterator[str]:
    with ZipFile(BytesIO(data)) as archive:
        members = archive.infolist()
        inflated = sum(member.file_size for member in members)
        if len(members) > limits.MAX_MEMBERS or inflated > limits.MAX_INFLATED:
            raise PastLimit
        if min(member.header_offset for member in members):
            raise ValueError("something stands before its first member")
        yield repr(archive.comment)
        for member in sorted(members, key=lambda member: member.orig_filename):
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise ValueError("zipfile sets no bound on how far other methods inflate")
            with archive.open(member) as file:
                content = digest_bytes(file.read(member.file_size + 1))
            kind = (member.external_attr >> 16) & _KIND_OF_FILE
            yield repr((member.orig_filename, member.comment, kind, content))


def _parts_of_pdf(data: bytes) -> Iterator[str]:
    """Every value that the document leads to: pages, fonts, images, fields, notes and attachments.

    Objects are numbered as they are met, so their numbers in the file do not count.
    """
    from pypdf.generic import IndirectObject, StreamObject

    pending = deque(_roots_of_pdf(data))
    numbers: dict[tuple[int, int], int] = {}
    room = limits.MAX_INFLATED
    for _ in range(limits.MAX_PDF_VALUES):
        if not pending:
            return
        value = pending.popleft()
        if isinstance(value, IndirectObject):
            name = (value.idnum, value.generation)
            if name not in numbers:
                numbers[name] = len(numbers)
                pending.append(value.get_object())
            yield f"object {numbers[name]}"
        elif isinstance(value, dict):
            entries = dict(value.items())
            if isinstance(value, StreamObject):
                content = _inflated(StreamObject.get_data(value), entries, room)
                room -= len(content)
                if entries.get("/Type") == "/Metadata":
                    content = _TIME_OR_UUID.sub(b"", content)
                yield digest_bytes(content)
            yield f"keys {sorted(entries)}"
            pending += (entries[key] for key in sorted(entries))
        elif isinstance(value, list):
            yield f"list {len(value)}"
            pending += value
        else:
            yield f"{type(value).__name__} {value!r}"
    raise PastLimit


def _roots_of_pdf(data: bytes) -> list[Any]:
    """Its catalog, and its description without the dates. The file's id stands in neither."""
    from pypdf import PdfReader
    from pypdf.generic import IndirectObject, PdfObject, StreamObject

    class BoundedReader(PdfReader):
        """To read one object of an object stream, pypdf fetches the stream and parses all of it."""

        room = limits.MAX_PDF_OBJECT_STREAMS

        def get_object(self, indirect_reference: int | IndirectObject) -> PdfObject | None:
            found = super().get_object(indirect_reference)
            if isinstance(found, StreamObject) and found.get("/Type") == "/ObjStm":
                self.room -= len(found.get_data())
            if self.room < 0:
                raise PastLimit
            return found

    reader = BoundedReader(BytesIO(data), strict=True)
    if reader.is_encrypted:
        raise ValueError("it is encrypted")
    description = (reader.metadata or {}).items()
    undated = {key: value for key, value in description if key not in ("/CreationDate", "/ModDate")}
    return [reader.root_object, undated]


def _inflated(packed: bytes, entries: dict[str, Any], room: int) -> bytes:
    """A stream's content; its ``entries`` lose the filter that was undone.

    pypdf would pass over damage, so two damaged streams could come out equal.
    """
    entries.pop("/Length", None)
    content = packed
    if entries.get("/Filter") in ("/FlateDecode", ["/FlateDecode"]):
        del entries["/Filter"]
        inflater = zlib.decompressobj()
        content = inflater.decompress(packed, room + 1)
        if not inflater.eof:
            raise ValueError("a stream is cut short, or too large")
    if len(content) > room:
        raise PastLimit
    return content
