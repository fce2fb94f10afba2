"""Nightly runs do not fill the disk."""

from pathlib import Path

from redis import Redis

from canonbot.stores import housekeeping
from testsite.site import Answer, Site
from testsite.sites import shop
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page


def test_old_default_states_go_and_dropped_items_stay_unless_asked(web, tmp_path):
    site, out = shop(1), tmp_path / "out"
    (out / "state").mkdir(parents=True)
    (out / "state" / "mine.sqlite3").write_text("the user's")
    for night in range(6):
        web.crawl(site, CANONBOT_OUTPUT=str(out), CANONBOT_RUN=f"night-{night}" * (night % 2))
    assert len(list(out.glob("state/*.sqlite3"))) == 1 + 3
    assert (out / "state" / "mine.sqlite3").exists()
    assert len(list(out.glob("dropped/*"))) == 6
    web.crawl(site, CANONBOT_OUTPUT=str(out), CANONBOT_RUN="last", CANONBOT_DROPPED_RUNS=2)
    assert sorted(path.name[:4] for path in out.glob("dropped/*")) == ["last", "nigh"]


def spool_size(state):
    if state.startswith("redis"):
        return Redis.from_url(state).hlen("canonbot:spool")
    return sum(path.stat().st_size for path in Path(f"{state}-spool").iterdir())


def test_a_kept_spool_grows_only_by_new_pages_and_not_for_ever(web, tmp_path, monkeypatch):
    site, state = Site(), str(tmp_path / "s")

    def size_after(night):
        paths = [f"/{n:02}" for n in range(night * 2, night * 2 + 4)]
        site.routes = dict.fromkeys(paths, lambda visit: page(article("T", visit.path)))
        site.fallback = lambda _: Answer(status=500)  # the others are asked for, and stay in doubt
        web.crawl(site, paths=paths, CANONBOT_STATE=state, CANONBOT_NOISE_BUDGET=0)
        return spool_size(state)

    sizes = [size_after(night) for night in range(6)]
    assert sizes[-1] == sizes[0] / 4 * 14
    monkeypatch.setattr(housekeeping, "_KEPT_UNSEEN", 0)
    assert size_after(6) == sizes[0]


def test_a_kept_spool_holds_one_version_of_each_page_even_one_left_out(web, state):
    site = Site()
    for n in range(6):
        site.add(f"/{n}", lambda visit: page(article(visit.path, view_counter(visit))))
    every, site.fallback = site.routes, lambda _: Answer(status=500)  # so that none is gone
    sizes, delivered = [], []
    for paths in (site.linked, *[site.linked[1:]] * 4, site.linked):
        site.routes = {path: every[path] for path in paths}
        result = web.crawl(site, paths=paths, CANONBOT_STATE=state, CANONBOT_ONLY_NEW=True)
        sizes.append(spool_size(state))
        delivered.append(len(result.items))
    assert delivered == [6, 0, 0, 0, 0, 0]
    assert set(sizes) == {sizes[0]}
    if state.startswith("redis"):
        assert Redis.from_url(state).ttl("canonbot:spool") > 0
