"""Reading the rows of a feed, and writing rows in the same format."""

import csv
import json
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, Protocol, TextIO

from w3lib.encoding import read_bom

from canonbot.errors import CanonbotError

FeedRow = dict[str, Any]

_MAX_CELL = 2**31 - 1


class Feed(Protocol):
    def __init__(self, file: TextIO) -> None: ...

    def rows(self) -> Iterator[FeedRow]: ...

    def write(self, rows: Iterable[FeedRow], file: TextIO, added: str) -> None:
        """``added`` names the field that the feed did not have. It holds a list of URLs."""


class JsonLinesFeed:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def rows(self) -> Iterator[FeedRow]:
        for number, line in enumerate(self._file, start=1):
            if line.strip():
                place = f"{self._file.name}, line {number},"
                yield _as_row(_parse(line, place), place)

    def write(self, rows: Iterable[FeedRow], file: TextIO, added: str) -> None:
        file.writelines(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)


class JsonFeed:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def rows(self) -> Iterator[FeedRow]:
        rows = _parse(self._file.read(), self._file.name)
        if not isinstance(rows, list):
            raise CanonbotError(f"{self._file.name} is not a JSON array of items.")
        for number, row in enumerate(rows, start=1):
            yield _as_row(row, f"{self._file.name}, item {number},")

    def write(self, rows: Iterable[FeedRow], file: TextIO, added: str) -> None:
        file.write("[")
        for index, row in enumerate(rows):
            file.write((",\n" if index else "\n") + json.dumps(row, ensure_ascii=False))
        file.write("\n]\n")


class CsvFeed:
    def __init__(self, file: TextIO) -> None:
        self._name = file.name
        blank_lines, first = next(((n, t) for n, t in enumerate(file) if t.strip()), (0, ""))
        try:
            self._delimiter = csv.Sniffer().sniff(first, ",;\t|").delimiter
        except csv.Error:  # a single column
            self._delimiter = ","
        csv.field_size_limit(_MAX_CELL)
        self._records = self._read(chain(["\n"] * blank_lines, [first], file))
        self._header = next(self._records, (0, []))[1]

    def _read(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """The line on which each record starts, and its cells. Empty records are left out."""
        reader = csv.reader(lines, delimiter=self._delimiter, strict=True)
        number = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise CanonbotError(
                f"{self._name}, line {number}, is not valid CSV ({error}). Check its quotes."
            ) from None

    def rows(self) -> Iterator[FeedRow]:
        header = self._header
        names = [f"{n} ({i + 1})" if n in header[:i] else n for i, n in enumerate(header)]
        for number, cells in self._records:
            if any(cells[len(names) :]):
                raise CanonbotError(
                    f"{self._name}, line {number}, has {len(cells)} cells, but the header has "
                    f"{len(names)}. The first row must name every column."
                )
            if cells != header:  # ``scrapy crawl -o`` repeats the header when it appends
                yield dict(zip_longest(names, cells[: len(names)], fillvalue=""))

    def write(self, rows: Iterable[FeedRow], file: TextIO, added: str) -> None:
        writer = csv.writer(file, delimiter=self._delimiter)
        if self._header:
            writer.writerow([*self._header, added])
        for row in rows:
            urls = " ".join(row.pop(added, ()))
            writer.writerow([*row.values(), urls])


_FORMATS: dict[str, type[Feed]] = {
    **dict.fromkeys((".jsonl", ".jl", ".jsonlines", ".ndjson"), JsonLinesFeed),
    ".json": JsonFeed,
    ".csv": CsvFeed,
}


def format_of(path: Path) -> type[Feed]:
    if path.suffix.lower() not in _FORMATS:
        raise CanonbotError(f"The name of {path} must end in one of {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]


def open_feed(path: Path) -> tuple[TextIO, bool]:
    """The text after any byte order mark, and whether there is one."""
    with path.open("rb") as start:
        encoding, mark = read_bom(start.read(4))
    file = path.open(encoding=encoding or "utf-8", newline="")
    if mark:
        file.read(1)
    return file, bool(mark)


def _parse(text: str, place: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CanonbotError(f"{place} is not valid JSON: {error}") from None


def _as_row(value: object, place: str) -> FeedRow:
    if not isinstance(value, dict):
        raise CanonbotError(f"{place} is not a JSON object.")
    return value
