"""Moves, splits, merges, deletions and notices. The table is keyed by URL unless a key is named."""

import json
from datetime import datetime

import pytest
from scrapy.spiders import SitemapSpider

from canonbot.cli import main
from canonbot.reports.summary import summarise
from canonbot.signals import record_changed
from tests.forking import Forked, run_forked
from tests.harness import IN_ORDER, Follower, options
from tests.records.nightly import AT_ONCE, Indexer, Lister, Nightly, listing, rows, site_of
from testsite.site import Answer, Site, html, links, prose, redirect
from testsite.sites.template import article, page

CHALLENGE = html("<h1>Checking your browser</h1><p>One moment.</p>", title="Just a moment")
NOT_FOUND = page("<h1>Page not found</h1><p>We looked everywhere.</p>")


def docs(**pages):
    """A topic stands for its article. In a name, ``_`` is a slash."""
    site = Site()
    for name, answer in pages.items():
        is_topic = isinstance(answer, str) and "<" not in answer
        site.add("/" + name.replace("_", "/"), page(article(answer)) if is_topic else answer)
    return site


EIGHT = {name: f"Topic {name}" for name in "abcdefgh"}


@pytest.fixture
def nightly(web, tmp_path):
    return Nightly(web, str(tmp_path / "state"), Indexer, **IN_ORDER)


@pytest.fixture(params=["", "name"], ids=["no key", "key"])
def either(request, nightly):
    nightly.settings["CANONBOT_ITEM_KEY"] = request.param
    return nightly


def changes(nightly):
    return sorted((row["change"], row["url"], row["now_at"]) for row in nightly.rows)


def test_a_page_that_moves(nightly):
    nightly.crawl(docs(old="Tea", other="Pots"))
    site = docs(old=redirect("/new"), other="Pots")
    site.add("/new", page(article("Tea")), linked=False)
    nightly.crawl(site)
    assert nightly.result.paths == ["/new"]
    assert changes(nightly) == [("gone", "/old", "/new"), ("new", "/new", None)]
    assert {row["run"] for row in nightly.rows} == {nightly.result.summary["run"]}
    assert all(datetime.strptime(row["at"], "%Y-%m-%dT%H:%M:%SZ") for row in nightly.rows)
    assert "redirects" in next(row["why"] for row in nightly.rows if row["change"] == "gone")


def test_a_record_whose_page_moves_or_gets_a_canonical_has_changed(nightly):
    nightly.settings |= {"CANONBOT_ITEM_KEY": "name", "CANONBOT_URL_FIELD": "url"}
    nightly.crawl(docs(old="Tea", pots="Pots"))
    site = docs(new="Tea", pots=page(article("Pots"), "/kitchen"), kitchen="Pots")
    nightly.crawl(site)
    assert nightly.result.paths == ["/kitchen", "/new"]
    assert sorted(tuple(row["fields"]["url"].values()) for row in nightly.rows) == [
        ("/old", "/new"),
        ("/pots", "/kitchen"),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_that_becomes_distinct(nightly, order):
    nightly.crawl(docs(latest_a="Tea", v1_a="Tea"))
    site = docs(latest_a=page(article("Tea", "<p>Now green.</p>")), v1_a="Tea")
    site.linked = site.linked[::order]
    nightly.crawl(site)
    assert nightly.result.paths == ["/latest/a", "/v1/a"]
    assert nightly.changes == [("changed", "/latest/a"), ("new", "/v1/a")]


def test_two_pages_that_become_one(nightly):
    nightly.crawl(docs(a="Tea", b="Pots"))
    for _ in range(2):
        assert nightly.crawl(docs(a="Tea", b="Tea")) == []
    assert changes(nightly) == [("gone", "/b", "/a")]


def test_an_address_does_not_wander_and_every_file_agrees_on_it(nightly, capsys):
    nightly.settings["CANONBOT_URL_FIELD"] = "url"
    nightly.crawl(docs(the_long_way="Tea", t="Tea"))
    assert (nightly.crawl(docs(t="Tea", the_long_way="Tea")), nightly.rows) == ([], [])
    edited = page(article("Tea", "<p>Now green.</p>"))
    nightly.crawl(docs(t=edited, the_long_way=edited))
    assert nightly.result.paths == ["/the/long/way"]
    assert nightly.changes == [("changed", "/the/long/way")]
    assert nightly.result.pages["/t"]["representative"] == "/the/long/way"
    assert nightly.site.hits["/the/long/way"] == 1


def test_a_deleted_page_is_gone_though_another_always_fails(either):
    either.crawl(docs(a="Tea", b="Pots", broken=Answer(status=500)))
    either.crawl(docs(a="Tea", broken=Answer(status=500)))
    assert [(row["change"], row["url"], row["why"]) for row in either.rows] == [
        ("gone", "/b", "Its address answers 404.")
    ]


@pytest.mark.parametrize("stays_online", [False, True])
def test_a_list_that_shrinks_to_products_which_another_led_to_first(nightly, stays_online):
    def shop(*last):
        products = {f"/p/{sku}": rows(sku, {sku: 1}) for sku in ("ab", "abc")[stays_online]}
        products |= {path: rows(path[-1], {path[-1]: 1}) for path in last}
        lists = {"/new": ["/p/a", "/p/b"], "/all": last}
        lists = {path: page(f"<h1>Shop</h1>{links(paths)}") for path, paths in lists.items()}
        return site_of({"/": html(links(lists)), **lists, **products})

    nightly.spider, nightly.settings["CANONBOT_ITEM_KEY"] = Lister, "sku"
    nightly.crawl(shop("/p/b", "/p/c"))
    nightly.crawl(shop("/p/b"), **AT_ONCE)
    assert nightly.changes == [("gone", "c")]


class Recent(SitemapSpider):
    name = "recent"
    allowed_domains = ["127.0.0.1"]

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.sitemap_urls = [f"{self.origin}/sitemap.xml"]

    def sitemap_filter(self, entries):
        return (entry for entry in entries if entry["lastmod"] >= self.settings["SINCE"])

    def parse(self, response):
        yield {"url": response.url}


def test_entries_that_a_sitemap_filter_leaves_out_are_not_gone(nightly):
    def site(numbers):
        def sitemap(visit):
            entry = "<url><loc>{}/{}</loc><lastmod>2020-01-1{}</lastmod></url>"
            entries = "".join(entry.format(visit.origin, n, n) for n in numbers)
            return Answer(f"<urlset>{entries}</urlset>", content_type="application/xml")

        pages = {f"/{n}": page(article(f"Topic {n}")) for n in numbers}
        return site_of({"/sitemap.xml": sitemap, **pages})

    nightly.spider = Recent
    nightly.crawl(site(range(10)), SINCE="2020")
    nightly.crawl(site(range(10)), SINCE="2020-01-14")
    assert nightly.rows == []
    assert len(nightly.doubts) == 4 and "did not follow" in nightly.doubts[0]["why"]
    assert "4 records not seen in this run" in summarise(nightly.result.summary)
    nightly.crawl(site(range(1, 10)), SINCE="2020-01-14")
    assert nightly.changes == [("gone", "/0")]


def test_a_record_that_may_have_moved_to_a_list_behind_a_challenge(nightly):
    nightly.spider, nightly.settings["CANONBOT_ITEM_KEY"] = Lister, "sku"
    tea, pots = rows("Tea", dict.fromkeys("abx", 1)), rows("Pots", dict.fromkeys("cd", 1))
    nightly.crawl(docs(tea=tea, pots=pots))
    nightly.crawl(docs(tea=rows("Tea", dict.fromkeys("ab", 1)), pots=CHALLENGE))
    assert nightly.rows == []
    assert {doubt["key"]["sku"] for doubt in nightly.doubts} == set("xcd")


@pytest.mark.parametrize("paths", [["/"], [f"/{name}" for name in EIGHT]], ids=["index", "all"])
def test_a_night_behind_a_challenge_changes_nothing(nightly, paths, caplog):
    nightly.crawl(docs(**EIGHT), paths)
    wall = Site(routes={"/": lambda _: CHALLENGE}, fallback=lambda _: CHALLENGE)
    assert (nightly.crawl(wall, paths), nightly.rows) == ([], [])
    assert nightly.result.stats["canonbot/warnings/notice"] == len(paths)
    assert [row["reason"] for row in nightly.result.dropped] == ["notice"] * 8 * (len(paths) > 1)
    assert "showed a notice" in summarise(nightly.result.summary) and "a notice" in caplog.text
    noticed = [row for row in nightly.result.pages.values() if row["reason"] == "notice"]
    assert nightly.result.summary["unread"] >= len(noticed) > 0
    assert (nightly.crawl(docs(**EIGHT), paths), nightly.rows) == ([], [])


@pytest.mark.parametrize("answer", [NOT_FOUND, redirect("/missing")], ids=["shown", "redirect"])
def test_pages_that_say_not_found_with_status_200(nightly, answer):
    nightly.crawl(docs(**EIGHT))
    for expected in ([], ["/b", "/e", "/h"]):
        site = docs(**{**EIGHT, **dict.fromkeys("beh", answer)})
        site.add("/missing", NOT_FOUND, linked=False)
        assert nightly.crawl(site) == []
        assert changes(nightly) == [("gone", path, None) for path in expected]
        assert ["notice" in row["why"] for row in nightly.rows + nightly.doubts] == [True] * 3
        notices = [row for row in nightly.result.pages.values() if row["reason"] == "notice"]
        assert notices and all(row["findings"] == ["page-unreadable"] for row in notices)
    assert [len(nightly.web.crawl(site, Indexer, **nightly.settings).items) for _ in range(2)] == [
        1,
        0,
    ]


def test_a_dry_run_leaves_its_changes_for_the_next(web, state):
    nightly = Nightly(web, state, CANONBOT_ITEM_KEY="sku", **AT_ONCE)
    nightly.crawl(listing({"a": 5, "b": 1, "c": 1}))
    for drop, delivered in ((False, 2), (True, 1)):
        assert len(nightly.crawl(listing({"a": 6, "b": 1}), CANONBOT_DROP=drop)) == delivered
        assert nightly.changes == [("changed", "a"), ("gone", "c")]


@pytest.mark.parametrize("state_name", ["another", ""])
def test_no_old_list_of_changes_survives_a_run(nightly, tmp_path, state_name):
    nightly.crawl(docs(a="Tea"))
    nightly.crawl(docs(a="Tea", b="Pots"))
    assert nightly.rows
    state = state_name and str(tmp_path / state_name)
    nightly.crawl(docs(a="Tea"), CANONBOT_STATE=state, CANONBOT_ONLY_NEW=False)
    assert not list(nightly.result.folder.glob("[cd][ho]*.jsonl"))


def test_a_row_shows_the_part_of_a_long_text_that_changed(nightly):
    for ending in ("It is red.", "It is blue."):
        nightly.crawl(docs(a=page(f"<h1>Tea</h1><p>{prose('tea', 70)} {ending}</p>")))
    text = nightly.rows[0]["fields"]["text"]
    assert text["old"].endswith("It is red.") and text["new"].endswith("It is blue.")
    assert len(text["new"]) < 200


def test_a_row_whose_item_is_the_same_says_what_changed_on_the_page(nightly):
    nightly.spider = Follower
    for colour in ("red", "blue"):
        nightly.crawl(docs(a=page(article("Tea", f"<b>It is {colour}.</b>"))))
    [row] = nightly.rows
    assert (row["fields"], row["page"][0]["old"], row["page"][0]["new"]) == (
        {},
        "It is red.",
        "It is blue.",
    )


def test_a_field_that_is_now_empty_everywhere_gets_a_warning(either):
    class Priced(Indexer):
        def items(self, response):
            yield {"name": response.url, "price": response.css("b.price::text").get()}

    either.spider = Priced
    for markup in ('<b class="price">$5</b>', "<b>$5</b>"):
        either.crawl(docs(**{name: page(article(name, markup)) for name in EIGHT}))
    summary = summarise(either.result.summary)
    assert "Warning: 'price' is now empty" in summary and "IGNORE" not in summary
    assert either.result.stats["canonbot/warnings/field_emptied/price"] == 1


def test_a_night_on_which_most_requests_fail_gets_a_warning(nightly):
    nightly.crawl(docs(**EIGHT))
    nightly.crawl(docs(**{**dict.fromkeys(EIGHT, Answer(status=503)), "a": EIGHT["a"]}))
    assert nightly.result.stats["canonbot/warnings/most_requests_failed"] == 1
    assert (nightly.rows, len(nightly.doubts)) == ([], 7)


@pytest.mark.parametrize("key", ["sku", ""])
def test_one_key_on_sixty_pages_and_a_time_from_the_list_page(nightly, key):
    class Stores(Lister):
        def follow(self, response, href):
            return response.follow(href, self.store, cb_kwargs={"item": {"at": datetime.now()}})

        def store(self, response, item):
            yield {**item, "sku": "a", "stock": response.css("h1::text").get()}

    def site():
        made = docs(**{f"s{number}": f"{number} left" for number in range(60)})
        made.add("/slow", Answer(page(article("Slow")), delay=2.1 * bool(key)))
        return made

    nightly.spider = Stores
    nightly.settings |= {"CANONBOT_ITEM_KEY": key, "CONCURRENT_REQUESTS": 16}
    assert len(nightly.crawl(site())) == 61
    assert (nightly.crawl(site().shuffle(1)), nightly.rows) == ([], [])


def test_an_id_that_proves_to_be_the_sites_own_is_data_from_then_on(nightly):
    class Cached(Follower):
        """Its ids come from somewhere that canonbot cannot search."""

        ids = {
            f"/{name}": f"{number:08}-0000-4000-8000-{0:012}" for number, name in enumerate("ab")
        }

        def items(self, response):
            yield {"url": response.url, "id": self.ids[response.url.removeprefix(self.origin)]}

    nightly.spider = Cached
    nightly.crawl(docs(a="Tea", b="Pots"))
    Cached.ids["/a"] = Cached.ids["/a"].replace("4000", "4001")
    delivered = [nightly.crawl(docs(a="Tea", b="Pots")) for _ in range(3)]
    assert [item["id"] for items in delivered for item in items] == [Cached.ids["/a"]]


class Listening:
    heard = []
    fails = False

    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        crawler.signals.connect(pipeline.record_changed, record_changed)
        return pipeline

    def record_changed(self, change):
        if self.fails or hasattr(self, "is_closed"):
            raise OSError
        self.heard.append(change)

    def close_spider(self):
        self.is_closed = True


def test_a_pipeline_hears_each_row_and_if_it_raises_the_run_does_not_count(either, monkeypatch):
    monkeypatch.setattr(Listening, "heard", [])
    either.settings["ITEM_PIPELINES"] = {Listening: 100}
    either.crawl(docs(a="Tea", b="Pots"))
    for fails in (True, False):
        monkeypatch.setattr(Listening, "fails", fails)
        either.crawl(docs(a="Tea", c="Cups"))
    heard = json.loads(json.dumps(Listening.heard).replace(either.site.origin, ""))
    assert heard == either.rows and [row["change"] for row in heard] == ["new", "gone"]


def test_workers_that_end_together_say_gone_once(web, start_redis, tmp_path):
    state = start_redis().url
    nightly = Nightly(web, state, Indexer)
    nightly.crawl(docs(**EIGHT), [f"/{name}" for name in EIGHT])
    site, arrived = docs(**{**EIGHT, "h": Answer(status=404)}), []

    def release():
        """Each worker's last request is answered only once all three have made theirs."""
        for transport in arrived if len(arrived) == 3 else ():
            transport.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")

    site.add("/wait", Answer(raw=lambda transport: (arrived.append(transport), release())))
    web.replace(nightly.site, site)
    (tmp_path / "spider.py").write_text(
        "from tests.records.nightly import Indexer\n"
        "class Worker(Indexer):\n"
        "    paths = property(lambda self: [*(f'/{n}' for n in self.share), '/wait'])"
    )
    settings = options(
        ADDONS='{"canonbot.Addon": 100}',
        TELNETCONSOLE_ENABLED=False,
        REMOTE_CONTROL_ENABLED=False,
        CANONBOT_RUN="tuesday",
        **nightly.settings,
    )
    command = ("scrapy", "runspider", "spider.py", f"-aorigin={site.origin}", *settings)
    workers = [Forked(*command, f"-ashare={s}", cwd=tmp_path) for s in ("abc", "def", "gh")]
    assert [worker.finish().returncode for worker in workers] == [0, 0, 0]
    assert main(["report", str(tmp_path / "again"), "--state", state, "--run", "tuesday"]) == 0
    for folder in ("out", "again"):
        lines = (tmp_path / folder / "changes.jsonl").read_text().splitlines()
        assert [(r["change"], r["url"][-2:]) for r in map(json.loads, lines)] == [("gone", "/h")]


def test_the_command_lists_a_page_whose_content_changed(web, tmp_path):
    colours = ["red"]
    site = web.serve(docs(a=lambda _: page(article("Tea", f"<b>It is {colours[-1]}.</b>"))))
    settings = options(CANONBOT_STATE=tmp_path / "state", AUTOTHROTTLE_ENABLED=False)
    for colour in ("red", "blue"):
        colours.append(colour)
        assert run_forked("canonbot", "crawl", site.origin, "-o", tmp_path, *settings).stdout
    [row] = map(json.loads, (tmp_path / "changes.jsonl").read_text().splitlines())
    assert (row["change"], row["page"][0]["new"]) == ("changed", "It is blue.")


@pytest.mark.parametrize("redirects", [False, True])
def test_a_linked_page_into_which_others_were_merged_is_no_notice(web, tmp_path, redirects):
    """The link to it comes last, when the pages that it replaces have been crawled."""

    def manual(merged):
        site = Site()
        for number in range(6):
            site.add(f"/{number}", page(article(f"Part {number}")))
        site.add("/more", page(article("More", '<a href="/guide">Guide</a>' * merged)))
        guide = page(article("Guide"), "/guide")
        for number in range(3) if merged else ():
            site.routes[f"/{number}"] = lambda _: redirect("/guide") if redirects else guide
        site.add("/guide", guide, linked=False)
        return site

    nightly = Nightly(web, str(tmp_path / "state"), Follower, **IN_ORDER)
    nightly.crawl(manual(merged=False))
    items = [item for _ in range(3) for item in nightly.crawl(manual(merged=True))]
    assert [item["url"].endswith("/guide") for item in items].count(True) == 1
