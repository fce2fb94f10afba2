import gc
import os
import shutil

os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
# Many tests start a process, and each would compile the whole package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import pytest
from hypothesis import settings

from tests.harness import Harness, RedisServer

settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Spare the garbage collector from going through every imported module again and again."""
    gc.freeze()


def need(found, what):
    """Skip for want of an optional tool; where everything must run, fail."""
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip)(f"needs {what}")
    return found


@pytest.fixture
def web(tmp_path, caplog):
    harness = Harness(tmp_path)
    yield harness
    harness.close()
    crashes = [
        r for r in caplog.get_records("call") if r.name.startswith("canonbot") and r.exc_info
    ]
    assert harness.expects_errors or not crashes


@pytest.fixture
def start_redis(tmp_path):
    need(shutil.which("redis-server"), "redis-server")
    servers = []

    def start(*options):
        servers.append(RedisServer(tmp_path / f"redis-{len(servers)}", *options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    """A value for CANONBOT_STATE, once for each kind of store."""
    if request.param == "redis":
        return request.getfixturevalue("start_redis")().url
    return str(tmp_path / "state.sqlite3")


@pytest.fixture(scope="session")
def chromium():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    return {
        "executable_path": need(next(found, None), "Chromium"),
        "args": ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
    }
