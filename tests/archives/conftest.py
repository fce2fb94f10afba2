import pytest

from tests.archives.writing import Archive


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "site.warc.gz")
