"""Feeds as tools save them, and those that ``canonbot resolve`` cannot use."""

import csv
import gzip
import io
import lzma

import pytest

from tests.feeds.conftest import A, B, C

CELL = 'Thé, "green";\r\nloose'


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv_keeps_its_delimiter_header_and_cells(folder, tmp_path, command, delimiter, encoding):
    header, long, text = [" URL", "name", "name"], "x" * 200_000, io.StringIO()
    rows = [[], header, [B, CELL, long], ["", "", ""], header, [A, CELL, long], ["?", "short"]]
    csv.writer(text, delimiter=delimiter).writerows(rows)
    feed, new = tmp_path / "items.CSV", tmp_path / "new.csv"
    feed.write_bytes(text.getvalue().encode(encoding))
    assert command("resolve", folder, feed, "-o", new)[0] == 0
    with new.open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file, delimiter=delimiter)) == [
            [*header, "aliases"],
            [A, CELL, long, f"{B} {C}"],
            ["?", "short", "", ""],
        ]


def test_batches_are_one_feed_packed_or_not(folder, tmp_path, command):
    paths = [tmp_path / name for name in ("1.jsonl.gz", "2.jl", "3.jsonl.xz", "new.jsonl.gz")]
    for path, pack, url in zip(
        paths, (gzip.compress, bytes, lzma.compress), (B, A, C), strict=False
    ):
        path.write_bytes(pack(f'{{"url": "{url}", "name": "Thé"}}\n'.encode()))
    assert command("resolve", folder, *paths[:3], "-o", paths[3])[0] == 0
    row = f'{{"url": "{A}", "name": "Thé", "aliases": ["{B}", "{C}"]}}\n'
    assert gzip.decompress(paths[3].read_bytes()).decode() == row


def test_the_columns_of_an_appended_csv_may_move(folder, tmp_path, command):
    feed, new = tmp_path / "items.csv", tmp_path / "new.csv"
    feed.write_text(f"url,name\n{B},Tea\nnone,url\nname,url\nTea,{A}\nprice,url,name\n5,{C},Tea\n")
    assert command("resolve", folder, feed, "-o", new)[0] == 0
    assert new.read_text().splitlines() == [
        "url,name,price,aliases",
        f"{A},Tea,,{B} {C}",
        "none,url,,",
        f"{A},Tea,5,{B} {C}",
    ]


@pytest.mark.parametrize(
    "name, text, expected",
    [
        ("a.csv", "", ""),
        ("a.csv", f"url\n{B}\n", f"url,aliases\n{A},{B} {C}\n"),
        ("a.jsonl", "", ""),
        ("a.jsonl", '\ufeff{"url": "?", "x": NaN}\r\n\r\n', '{"url": "?", "x": NaN}\n'),
        ("a.json", "\ufeff[]", "[\n]\n"),
    ],
)
def test_small_and_empty_feeds(folder, tmp_path, command, name, text, expected):
    (tmp_path / name).write_bytes(text.encode())
    assert command("resolve", folder, tmp_path / name, "-o", tmp_path / f"new-{name}")[0] == 0
    assert (tmp_path / f"new-{name}").read_text("utf-8") == expected


@pytest.mark.parametrize(
    "name, data, cause",
    [
        ("a.xml", b"<items/>", "must end in one of"),
        ("a.jsonl", b'{"url": "x"}\n{"url', "line 2, is not valid JSON"),
        ("a.jsonl", b"[1]", "line 1, is not a JSON object"),
        ("a.jsonl", b'{"link": "x"}', "no field 'url'. --field can name"),
        ("a.jsonl", b'{"url": "x", "aliases": []}', "--aliases-field"),
        ("a.jl.gz", gzip.compress(b'{"url": "x"}', mtime=0)[:-9], "Cannot read"),
        ("a.csv.gz", b"url", "Not a gzipped file"),
        ("a.json", b"[][]", "not valid JSON: Extra data"),
        ("a.json", b"{}", "not a JSON array"),
        ("a.csv", b"url,name\nx,Th\xe9\n", "not UTF-8"),
        ("a.csv", b'url,name\nx,"Tea\ny,Milk\n', "line 2, is not valid CSV"),
        ("a.csv", b"url,name\nx,Tea,5\n", "line 2, has 3 cells"),
    ],
)
def test_a_bad_feed_is_named_and_the_last_result_stays(
    folder, tmp_path, command, name, data, cause
):
    feed, new = tmp_path / name, tmp_path / f"new-{name}"
    feed.write_bytes(data)
    new.write_text("yesterday")
    status, _, err = command("resolve", folder, feed, "-o", new)
    assert status == 2 and cause in err and name in err
    assert new.read_text() == "yesterday"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("out a.jsonl -o a.jsonl", "is an input"),
        ("out a.jsonl -o link.jsonl", "is an input"),
        ("out a.jsonl -o out/pages.jsonl", "is an input"),
        ("out a.jsonl -o b.csv", "keeps its format"),
        ("out a.jsonl -o absent/b.jsonl", "Cannot write absent/b.jsonl"),
        ("out absent.jsonl -o b.jsonl", "Cannot read absent.jsonl"),
        ("absent a.jsonl -o b.jsonl", "Give the output folder"),
    ],
)
def test_bad_paths_are_refused(folder, tmp_path, command, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jsonl").write_text(f'{{"url": "{B}"}}')
    (tmp_path / "link.jsonl").symlink_to("a.jsonl")
    status, _, err = command("resolve", *arguments.split())
    assert status == 2 and cause in err
    assert (tmp_path / "a.jsonl").read_text() == f'{{"url": "{B}"}}'
