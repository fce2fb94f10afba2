"""What canonbot keeps on disk: who may read it, for how long, and what it never keeps."""

import os
import stat

import pytest

from tests.harness import Follower
from tests.records.nightly import Nightly
from testsite.site import Answer, Site
from testsite.sites.template import article, page


def shop():
    site = Site()
    for path in ("/tea", "/tea?ref=mail"):
        site.add(path, page(article("Tea"), "/tea"))
    site.add("/mug", page(article("Mug"), "/mug"))
    return site


@pytest.fixture
def nightly(web, tmp_path):
    return Nightly(web, str(tmp_path / "kept" / "state"), Follower)


@pytest.mark.skipif(os.name == "nt", reason="a file has the permissions of its folder")
@pytest.mark.parametrize("has_state", [True, False])
def test_only_the_owner_may_read_items_and_pages(web, tmp_path, has_state):
    modes = {}

    class Looking(Follower):
        def closed(self, reason):
            modes.update(
                {p: p.stat().st_mode for p in (*tmp_path.rglob("*"), *web.folder.rglob("*"))}
            )

    web.crawl(shop(), Looking, CANONBOT_STATE=str(tmp_path / "a.sqlite3") if has_state else "")
    for pattern in ("dropped", "dropped/*", "*.sqlite3", "*-spool", "*-spool/*"):
        found = {stat.S_IMODE(mode) for path, mode in modes.items() if path.match(pattern)}
        assert found in ({0o600}, {0o700}), pattern


def test_unchanged_items_are_kept_for_the_latest_run_only(nightly):
    for _ in range(4):
        nightly.crawl(shop())
    reasons = [row["reason"] for row in nightly.result.dropped]
    assert (len(reasons), reasons.count("earlier-run")) == (4, 3)


class LogsIn(Follower):
    def follow(self, response, href):
        return response.follow(href, meta={"canonbot": "account" not in href})

    def parse(self, response):
        yield from super().parse(response)
        if "broken" in response.url:
            raise ValueError


@pytest.mark.parametrize("setting", ["CANONBOT_REVALIDATE", "CANONBOT_TRUST_LASTMOD"])
def test_nothing_of_an_exempt_request_is_stored(nightly, tmp_path, setting):
    def site():
        made, orders = shop(), '<a href="/orders">Orders</a>'
        made.routes["/orders"] = lambda _: Answer(
            page(article("Orders")), headers=[("ETag", '"1"')]
        )
        for path in ("/account-4711", "/account-4711/broken"):
            made.add(path, page(article("IBAN-4711", orders)))
        made.add("/account-4711/down", Answer(status=500))
        return made

    nightly.spider = LogsIn
    for _ in range(3):
        nightly.crawl(site(), **{setting: True})
        stored = b"".join(p.read_bytes() for p in (tmp_path / "kept").rglob("*") if p.is_file())
        assert b"Orders" in stored
        assert b"IBAN-4711" not in stored
        assert b"account-4711" not in (tmp_path / "kept" / "state").read_bytes()
