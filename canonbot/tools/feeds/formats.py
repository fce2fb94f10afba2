"""Reading the rows of a feed's files, and writing rows in the same format."""

import bz2
import csv
import gzip
import json
import lzma
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import zip_longest
from pathlib import Path
from typing import Any, TextIO

from w3lib.encoding import read_bom

from canonbot.errors import CanonbotError
from canonbot.output import replacing

FeedRow = dict[str, Any]

_MAX_CELL = 2**31 - 1
_SNIFFED = 2**16
_QUOTED = re.compile('"[^"]*"')
_as_json = json.JSONEncoder(ensure_ascii=False).encode
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class Feed(ABC):
    """One or more files, read as one."""

    def __init__(self, paths: Sequence[Path], url_field: str) -> None:
        self._paths = paths
        self._url_field = url_field
        self._bom = ""

    def rows(self) -> Iterator[FeedRow]:
        for path in self._paths:
            with self._open(path) as file:
                yield from self._read(file, path)

    def save(self, rows: Iterable[FeedRow], path: Path, added: str) -> None:
        """``added`` names the field that the feed did not have. It holds a list of URLs."""
        with replacing(path) as file:
            opener = _OPENERS.get(path.suffix.lower())
            if opener is None:
                self._write(rows, file, added)
                return
            with opener(
                file.buffer, "wt", encoding="utf-8", errors=file.errors, newline=""
            ) as text:
                self._write(rows, text, added)

    @contextmanager
    def _open(self, path: Path) -> Iterator[TextIO]:
        """The text after any byte order mark."""
        try:
            with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as data:
                encoding, mark = read_bom(data.read(4))
                data.seek(0)
                if mark:
                    data.seek(len(mark))
                    self._bom = "\ufeff"
                yield TextIOWrapper(data, encoding or "utf-8", newline="")
        except UnicodeDecodeError:
            raise CanonbotError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise CanonbotError(f"Cannot read {path} ({error}).") from None

    @abstractmethod
    def _read(self, file: TextIO, path: Path) -> Iterator[FeedRow]: ...

    @abstractmethod
    def _write(self, rows: Iterable[FeedRow], file: TextIO, added: str) -> None: ...


class JsonLinesFeed(Feed):
    def _read(self, file: TextIO, path: Path) -> Iterator[FeedRow]:
        for number, line in enumerate(file, start=1):
            if line.strip():
                place = f"{path}, line {number},"
                yield _as_row(_parse(line, place), place)

    def _write(self, rows: Iterable[FeedRow], file: TextIO, added: str) -> None:
        file.writelines(f"{_as_json(row)}\n" for row in rows)


class JsonFeed(Feed):
    def _read(self, file: TextIO, path: Path) -> Iterator[FeedRow]:
        rows = _parse(file.read(), str(path))
        if not isinstance(rows, list):
            raise CanonbotError(f"{path} is not a JSON array of items.")
        for number, row in enumerate(rows, start=1):
            yield _as_row(row, f"{path}, item {number},")

    def _write(self, rows: Iterable[FeedRow], file: TextIO, added: str) -> None:
        file.write("[")
        separator = "\n"
        for row in rows:
            file.write(separator + _as_json(row))
            separator = ",\n"
        file.write("\n]\n")


class CsvFeed(Feed):
    """``scrapy crawl -o`` writes a header each time that it appends, and the columns may move."""

    def __init__(self, paths: Sequence[Path], url_field: str) -> None:
        super().__init__(paths, url_field)
        self._delimiter = ","
        self._columns: dict[str, str] = {}
        """Each field of a row, and its name in the header, where two may have one name."""
        csv.field_size_limit(_MAX_CELL)
        for _ in self.rows():  # to learn every column
            pass

    def _records(self, file: TextIO, path: Path) -> Iterator[tuple[int, list[str]]]:
        """The line on which each record starts, and its cells. Empty records are left out."""
        start = file.tell()
        header = file.read(_SNIFFED).lstrip().partition("\n")[0]
        file.seek(start)
        self._delimiter = max(",;\t|", key=_QUOTED.sub("", header).count)
        reader, number = csv.reader(file, delimiter=self._delimiter, strict=True), 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise CanonbotError(
                f"{path}, line {number}, is not valid CSV ({error}). Check its quotes."
            ) from None

    def _read(self, file: TextIO, path: Path) -> Iterator[FeedRow]:
        names: list[str] = []
        for number, cells in self._records(file, path):
            if not names or self._is_header(cells):
                names = [f"{n} ({i + 1})" if n in cells[:i] else n for i, n in enumerate(cells)]
                self._columns.update(zip(names, cells, strict=True))
            elif any(cells[len(names) :]):
                raise CanonbotError(
                    f"{path}, line {number}, has {len(cells)} cells, but the header has "
                    f"{len(names)}. The first row must name every column."
                )
            else:
                yield dict(zip_longest(names, cells[: len(names)], fillvalue=""))

    def _is_header(self, cells: list[str]) -> bool:
        """It names the URL's column, and one more that is known, unless there is only one."""
        known = len(set(cells).intersection(self._columns.values()))
        is_enough = known >= min(2, len(set(cells)), len(self._columns))
        has_field = spelling_of(self._url_field, cells) in cells
        return has_field and is_enough and "://" not in "".join(cells)

    def _write(self, rows: Iterable[FeedRow], file: TextIO, added: str) -> None:
        writer = csv.writer(file, delimiter=self._delimiter)
        if self._columns:
            file.write(self._bom)
            writer.writerow([*self._columns.values(), added])
        for row in rows:
            urls = " ".join(row.get(added, ()))
            writer.writerow([*(row.get(name, "") for name in self._columns), urls])


_FORMATS: dict[str, type[Feed]] = {
    **dict.fromkeys((".jsonl", ".jl", ".jsonlines", ".ndjson"), JsonLinesFeed),
    ".json": JsonFeed,
    ".csv": CsvFeed,
}


def spelling_of(field: str, names: Collection[str]) -> str:
    """
    >>> spelling_of("url", ["name", " URL"]), spelling_of("url", ["name"])
    (' URL', 'url')
    """
    if field in names:
        return field
    return {name.strip().casefold(): name for name in names}.get(field.casefold(), field)


def format_of(path: Path) -> type[Feed]:
    unpacked = path.with_suffix("") if path.suffix.lower() in _OPENERS else path
    if unpacked.suffix.lower() not in _FORMATS:
        raise CanonbotError(
            f"The name of {path} must end in one of {', '.join(_FORMATS)}, "
            f"which one of {', '.join(_OPENERS)} may follow."
        )
    return _FORMATS[unpacked.suffix.lower()]


def _parse(text: str, place: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CanonbotError(f"{place} is not valid JSON: {error}") from None


def _as_row(value: object, place: str) -> FeedRow:
    if not isinstance(value, dict):
        raise CanonbotError(f"{place} is not a JSON object.")
    return value
