"""The crawl that several files of tests look at."""

import pytest

from tests.audit.sites import Auditor
from tests.harness import Harness
from testsite.sites import audit


@pytest.fixture(scope="package")
def audited(tmp_path_factory):
    web = Harness(tmp_path_factory.mktemp("audit"))
    site = audit()
    site.linked.remove("/near-duplicate")
    site.linked.insert(0, "/near-duplicate")
    paths = [f"{web.serve(site).secure_origin}/target-http"]
    yield web.crawl(site, Auditor, paths, ROBOTSTXT_OBEY=True)
    web.close()
