"""What ``canonbot explain`` says of a page's group and its changes."""

from canonbot.tools.explain import explain
from tests.feeds.conftest import OTHER, A, B, write_lines
from tests.harness import IN_ORDER, Follower
from testsite.site import Answer, Site, prose
from testsite.sites.template import article, page


def change(kind, url, key=None, **fields):
    values = {name: {"old": old, "new": new} for name, (old, new) in fields.items()}
    return {"change": kind, "key": key, "url": url, "fields": values}


def test_the_changes_of_the_whole_group_are_shown_as_text(folder, command):
    changed = change("changed", B, {"sku": "A1"}, price=(5, 6), name=(None, "Tea\x1b[2J\x9b"))
    write_lines(folder / "changes.jsonl", [changed, change("new", OTHER), change("back", A)])
    assert command("explain", folder, A)[1].splitlines()[-5:] == [
        "  Changes since the last run:",
        f'    changed: {{"sku":"A1"}} at {B}',
        "      price: 5 -> 6",
        r'      name: null -> "Tea\u001b[2J\x9b"',
        f"    back: {A}",
    ]


def test_changes_past_the_twentieth_are_counted(folder, command):
    assert "Changes" not in command("explain", folder, A)[1]
    write_lines(folder / "changes.jsonl", [change("new", A, {"sku": n}) for n in range(23)])
    out = command("explain", folder, A)[1]
    assert out.count("new: ") == 20 and "and 3 more" in out


def test_a_page_that_is_gone_is_explained_and_not_taken_for_a_similar_one(folder, command):
    write_lines(folder / "changes.jsonl", [change("gone", f"{A}/")])
    status, out, _ = command("explain", folder, "/a/")
    assert status == 0 and "no page at this URL" in out and f"gone: {A}/" in out
    assert "gone" not in command("explain", folder, "/a")[1]


def test_no_page_of_a_group_of_several_is_called_distinct(web, command):
    site = Site()
    for path, topic in (("/tea?ref=mail", "Tea"), ("/tea", "Tea"), ("/milk", "Milk")):
        site.add(path, page(f"<h1>{topic}</h1><p>{prose(topic)}</p>"))
    result = web.crawl(site, **IN_ORDER)
    assert result.pages["/tea?ref=mail"]["reason"] == "distinct"
    aliases = (result.folder / "aliases.csv").read_text("utf-8")
    for text in (aliases, *(command("explain", result.folder, p)[1] for p in site.linked[:2])):
        assert "shared-content" in text and "distinct" not in text
    assert "Verdict: distinct." in command("explain", result.folder, "/milk")[1]


def test_the_changes_that_a_second_crawl_wrote_are_shown(web, tmp_path, command):
    class Priced(Follower):
        def items(self, response):
            yield {"sku": "A1", "price": float(response.css("b::text").get())}

    site, settings = Site(), {"CANONBOT_STATE": str(tmp_path / "state.sqlite3")}
    for price in ("5", "nan"):
        site.add("/tea", page(f"<h1>Tea</h1><p>{prose('tea')} <b>{price}</b></p>"))
        result = web.crawl(site, Priced, CANONBOT_ITEM_KEY="sku", **settings)
    status, out, err = command("explain", result.folder, "/tea")
    assert (status, err) == (0, "") and "price: 5.0 -> " in out


def test_damaged_changes_are_named(folder, command):
    (folder / "changes.jsonl").write_text('{"change": "new", "ur')
    status, _, err = command("explain", folder, A)
    assert status == 2 and "changes.jsonl, line 1, is damaged" in err


def test_a_page_that_is_kept_beside_a_likely_copy_shows_the_difference(web):
    site = Site()
    for folder in ("oak", "elm"):
        site.add(f"/{folder}/album", page(article("Album", '<img src="photo.jpg">')))
        story = "".join(f"<p>{prose((folder, n))}</p>" for n in range(3))
        site.add(f"/{folder}/story", page(article("Story", story)))
        site.add(f"/{folder}/stock", Answer('{"left": 4}', content_type="application/json"))
    result = web.crawl(site)
    assert len(result.items) == 6
    for folder in ("oak", "elm"):
        assert "/oak/photo.jpg" in explain(result.folder, f"/{folder}/album")
        assert "differs, text at" in explain(result.folder, f"/{folder}/story")
        assert "So short a reply" in explain(result.folder, f"/{folder}/stock")
