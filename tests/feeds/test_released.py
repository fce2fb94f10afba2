"""The commands read the results that released versions wrote, here of an archive of four URLs."""

import tarfile

import pytest

from tests.feeds.conftest import read_lines, write_lines
from tests.stores.released import FIXTURES

TEA, ALIAS, BIG = (f"http://shop.test/{path}" for path in ("tea", "tea?ref=mail", "big-tea"))


@pytest.fixture(params=["format-1", "format-2", "format-3"])
def released(request, tmp_path):
    with tarfile.open(FIXTURES / "results.tar.xz") as results:
        results.extractall(tmp_path, filter="data")
    return tmp_path / request.param


def test_explain(released, command):
    status, out, _ = command("explain", released, BIG)
    assert status == 0 and '"$9" against "$5"' in out
    assert f"{TEA} (representative)" in command("explain", released, ALIAS)[1]


def test_diff(released, command):
    status, out, _ = command("diff", released, released, "--fail-on", "info")
    assert status == 0 and "0 new, 0 fixed, 0 not checked" in out and " 0 unchanged" not in out


def test_resolve(released, tmp_path, command):
    feed = write_lines(tmp_path / "items.jsonl", [{"url": url} for url in (ALIAS, TEA, BIG)])
    assert command("resolve", released, feed, "-o", tmp_path / "new.jsonl")[0] == 0
    assert [row["url"] for row in read_lines(tmp_path / "new.jsonl")] == [TEA, BIG]
