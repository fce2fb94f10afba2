"""``links.csv`` names every page that has a link to mend."""

import csv

from msgspec import msgpack

from canonbot.core.declarations import Declaration
from canonbot.stores.records import Mentions
from tests.audit.sites import Auditor
from tests.reports.sites import site_with_broken_links
from testsite.site import Site, links
from testsite.sites.template import article, page


def broken_links(result):
    text = (result.folder / "links.csv").read_text("utf-8-sig").replace(result.site.origin, "")
    rows = csv.DictReader(text.splitlines())
    return [(r["url"], r["linked_from"], r["link"]) for r in rows if r["code"] == "link-broken"]


def test_every_page_is_named_also_through_a_redirect(web):
    direct = [("/lost", f"/{number}", "/lost") for number in range(30)]
    found = broken_links(web.crawl(site_with_broken_links(), Auditor))
    assert found == sorted([*direct, ("/lost", "/far", "/old")])


def test_a_spider_that_notes_no_links_names_the_one_it_followed(web):
    site = Site()
    site.add("/a", page(article("A", links(["/lost"]))))
    assert broken_links(web.crawl(site)) == [("/lost", "/a", "/lost")]


def test_values_stored_without_the_last_fields_are_read():
    mentions = msgpack.decode(msgpack.encode([["/a"], "", "", "", 1, []]), type=Mentions)
    declaration = msgpack.decode(msgpack.encode(["og", "http://h/", []]), type=Declaration)
    assert (mentions.links_on, declaration.as_written) == ({}, "http://h/")
