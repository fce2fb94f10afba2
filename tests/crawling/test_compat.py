"""With a Scrapy that canonbot cannot patch, a failed export could go unseen."""

import pytest
from scrapy.core.scraper import Scraper
from scrapy.extensions.feedexport import FeedExporter
from scrapy.signalmanager import SignalManager

from testsite.site import Site
from testsite.sites.template import article, page


def no_longer_a_coroutine(monkeypatch, owner, name):
    method = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: method(*args, **kwargs))


def no_longer_called(monkeypatch, owner, name):
    close_slot = getattr(owner, name)

    async def close_spider(self, spider):
        for slot in self.slots:
            await close_slot(self, slot, spider)

    monkeypatch.setattr(owner, "close_spider", close_spider)


def removed(monkeypatch, owner, name):
    no_longer_called(monkeypatch, owner, name)
    monkeypatch.delattr(owner, name)


@pytest.mark.parametrize(
    ("change", "owner", "name"),
    [
        (no_longer_a_coroutine, Scraper, "close_spider_async"),
        (no_longer_a_coroutine, SignalManager, "send_catch_log_async"),
        (no_longer_called, FeedExporter, "_close_slot"),
        (removed, FeedExporter, "_close_slot"),
    ],
)
def test_a_run_whose_patch_did_not_apply_is_unclean(web, tmp_path, caplog, change, owner, name):
    site = Site()
    site.add("/a", page(article("A")))
    settings = {
        "CANONBOT_STATE": str(tmp_path / "state"),
        "CANONBOT_ONLY_NEW": True,
        "FEEDS": {str(tmp_path / "items.jl"): {"format": "jsonlines"}},
    }
    with pytest.MonkeyPatch.context() as monkeypatch:
        change(monkeypatch, owner, name)
        assert web.crawl(site, **settings).paths == ["/a"]
    assert f"canonbot's patch for {owner.__name__}.{name} in Scrapy" in caplog.text
    assert [web.crawl(site, **settings).paths for _ in range(2)] == [["/a"], []]
