"""Crashes, full disks, many workers and no reactor: crawls in processes of their own."""

import json
import random
import signal
import sys
from collections import Counter
from functools import partial

import pytest

from tests.forking import Forked, run_forked
from tests.harness import ROOT, every_content, options, wait_until
from tests.worker import Worker
from testsite.site import Site
from testsite.sites import shop
from testsite.sites.hard_aliases import add_noisy_aliases

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


class Launcher:
    def __init__(self, site, folder):
        self.site, self.folder, self.processes = site, folder, []

    def start(self, before=None, **settings):
        feed = self.folder / f"items-{len(self.processes)}.jsonl"
        settings.setdefault("LOG_FILE", feed.with_suffix(".log"))
        arguments = ("runspider", ROOT / "tests" / "worker.py", "-a", f"origin={self.site.origin}")
        process = Forked(
            "scrapy", *arguments, "-o", feed, *options(**settings), cwd=self.folder, before=before
        )
        self.processes.append(process)
        return process

    def run(self, **settings):
        return self.start(**settings).finish()

    def wait_for_requests(self, count):
        goal = self.site.hits.total() + count
        wait_until(lambda: self.site.hits.total() >= goal)

    def stall_until_all_say(self, text):
        """The site is slow meanwhile, so that pages are left however long that takes."""
        self.site.latency = 2
        wait_until(lambda: self.logs().count(text) >= len(self.processes))
        self.site.latency = 0

    def delivered(self):
        """The contents in every feed. A killed process may leave its last line unfinished."""
        lines = [
            line
            for f in self.folder.glob("items-*.jsonl")
            for line in f.read_text().split("\n")[:-1]
        ]
        paths = (json.loads(line)["url"].removeprefix(self.site.origin) for line in lines)
        return Counter(self.site.truth[path] for path in paths if path in self.site.truth)

    def is_partial(self):
        (stats,) = self.folder.glob("canonbot-out/*/stats.json")
        return json.loads(stats.read_bytes())["partial"]

    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))


@pytest.fixture
def launch(web, tmp_path):
    launchers = []

    def make(site):
        launchers.append(Launcher(web.serve(site), tmp_path))
        return launchers[-1]

    yield make
    for process in (process for launcher in launchers for process in launcher.processes):
        process.kill()


def test_kills_at_random_moments_lose_nothing(launch, web, state):
    """Each round adds products, is killed part way, and is followed by a whole crawl."""
    site, chance = shop(30), random.Random(state.startswith("redis"))
    everything, crawls, afterwards = site.linked, launch(site), set()
    settings = {"CANONBOT_STATE": state, "CANONBOT_ONLY_NEW": True}
    for round_ in range(1, 6):
        site.linked = everything[max(0, round_ * 30 - 45) : round_ * 30]
        # Slow enough that the state is saved, once a second, while the feed is still in its buffer.
        process = crawls.start(**settings, DOWNLOAD_DELAY=chance.choice((0, 0, 0.04)))
        crawls.wait_for_requests(chance.randint(1, len(site.linked)))
        process.kill()
        contents = web.crawl(site, Worker, **settings).contents
        assert afterwards.isdisjoint(contents)
        afterwards.update(contents)
        wanted = {site.truth[path] for path in everything[: round_ * 30]}
        assert afterwards | crawls.delivered().keys() == wanted
    assert "ERROR" not in crawls.logs()


def test_resuming_a_jobdir_after_a_kill_says_what_to_do(launch):
    crawls = launch(shop(20))
    process = crawls.start(JOBDIR="job", DOWNLOAD_DELAY=0.02)
    crawls.wait_for_requests(30)
    process.kill()
    crawls.run(JOBDIR="job")
    assert "did not stop cleanly" in crawls.logs()
    assert crawls.is_partial()
    advice = crawls.logs().partition("a new JOBDIR and ")[2].split("\n")[0].split()[1::2]
    crawls.run(JOBDIR="job-2", **dict(setting.split("=") for setting in advice))
    assert sorted(crawls.delivered()) == every_content(crawls.site)


def test_an_interrupt_is_a_clean_pause(launch):
    crawls = launch(shop(20))
    process = crawls.start(JOBDIR="job", DOWNLOAD_DELAY=0.02)
    crawls.wait_for_requests(30)
    process.send_signal(signal.SIGINT)
    process.finish()
    assert crawls.is_partial()
    crawls.run(JOBDIR="job")
    assert not crawls.is_partial()
    assert sorted(crawls.delivered().elements()) == every_content(crawls.site)


def test_a_full_disk_stops_the_crawl_and_leaves_the_state_whole(launch):
    import resource

    limit_files = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
    crawls, settings = launch(shop(40)), {"CANONBOT_STATE": "state", "CANONBOT_OUTPUT": ""}
    assert crawls.run(before=limit_files, **settings).returncode == 1
    assert crawls.run(**settings, CANONBOT_ONLY_NEW=True).returncode == 0
    assert sorted(crawls.delivered()) == every_content(crawls.site)
    assert crawls.logs().count(" ERROR: ") == crawls.logs().count("The crawl stops") == 1


def test_a_full_disk_keeps_every_page_if_no_state_is_kept(launch):
    import resource

    limit_files = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
    crawls = launch(shop(40))
    crawls.run(before=limit_files, CANONBOT_OUTPUT="")
    assert sorted(crawls.delivered()) == every_content(crawls.site)
    assert "Every page is kept" in crawls.logs()


def test_a_crawl_with_no_reactor(launch, state):
    add_noisy_aliases(site := Site())
    crawls = launch(site)
    crawls.run(CANONBOT_STATE=state, TWISTED_REACTOR_ENABLED=False)
    assert sorted(crawls.delivered().elements()) == every_content(crawls.site)
    assert "ERROR" not in crawls.logs()


def test_two_crawls_at_once_keep_their_own_results(launch, tmp_path):
    crawls = launch(shop(20))
    slow = crawls.start(DOWNLOAD_DELAY=0.1)
    crawls.wait_for_requests(1)
    crawls.run()
    slow.send_signal(signal.SIGINT)
    slow.finish()
    runs = {json.loads(path.read_text())["run"] for path in tmp_path.rglob("stats.json")}
    assert len(runs) == 2


def team(crawls, queue, state):
    settings = {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": True,
        "SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.FifoQueue",  # copies then arrive together
        "REDIS_URL": queue.url,
        "CANONBOT_STATE": state,
        "CANONBOT_RUN": "together",
        "DOWNLOAD_DELAY": 0.01,
    }
    workers = [crawls.start(**settings)]
    crawls.wait_for_requests(2)  # a worker that finds the queue still empty would close at once
    workers += [crawls.start(**settings), crawls.start(**settings)]
    crawls.stall_until_all_say("Spider opened")
    return workers


def test_three_workers_deliver_each_content_once(launch, start_redis, tmp_path):
    crawls, redis = launch(shop(40)), start_redis("--requirepass", "hunter2")
    redis.url = redis.url.replace("//", "//:hunter2@")
    for process in team(crawls, redis, redis.url):
        assert process.finish().returncode == 0
    assert sorted(crawls.delivered().elements()) == every_content(crawls.site)
    assert sum(bool(feed.read_text()) for feed in tmp_path.glob("items-*.jsonl")) > 1

    report = run_forked(
        "canonbot", "report", "all", "--state", redis.url, "--run", "together", cwd=tmp_path
    )
    assert "216 pages, 56 contents" in report.stdout
    written = [
        path for path in tmp_path.rglob("*") if path.is_file() and "redis" not in path.parent.name
    ]
    assert not [path for path in written if b"hunter2" in path.read_bytes()]


def test_workers_stop_when_redis_goes_away_and_the_next_run_loses_nothing(launch, start_redis):
    """The queue has a server of its own, since scrapy-redis does not outlive an outage."""
    crawls, queue, redis = launch(shop(100)), start_redis(), start_redis()
    workers = team(crawls, queue, redis.url)
    crawls.wait_for_requests(50)
    redis.stop()
    assert [process.finish().returncode for process in workers] == [1, 1, 1]
    redis.start()
    crawls.run(CANONBOT_STATE=redis.url, CANONBOT_ONLY_NEW=True)
    assert sorted(crawls.delivered()) == every_content(crawls.site)


def test_what_a_killed_worker_claimed_comes_with_the_next_run(launch, start_redis):
    crawls, redis = launch(shop(40)), start_redis()
    victim, *others = team(crawls, redis, redis.url)
    crawls.wait_for_requests(60)
    victim.kill()
    for process in others:
        process.finish()
    crawls.run(CANONBOT_STATE=redis.url, CANONBOT_ONLY_NEW=True)
    delivered = crawls.delivered()
    assert sorted(delivered) == every_content(crawls.site)
    assert delivered.total() < len(delivered) * 1.6
