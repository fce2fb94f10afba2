import pytest
from ada_url import join_url
from hypothesis import given
from hypothesis import strategies as st

from canonbot.core.urls import Ignored, resolve, site_of, url_key

PIECES = [*"/?#&=;%.:@[]\\ +~é茶\t\0", "..", "%2e", "%41", "%2F", "%zz", "a", "B", "80", "0x1"]
tails = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
urls = st.builds(
    str.__add__, st.sampled_from(["http://h", "HTTPS://h.test/", "http://", ""]), tails
)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("http://h", "http://H:80/"),
        ("https://h:443/a/./b/../c", "https://h/a/c"),
        ("http://h/%7euser/%e8%8c%b6", "http://h/~user/茶"),
        ("http://h/?b=2&a=1", "http://h/?a=1&b=2"),
        ("http://h/help#top", "http://h/help#end"),
        ("http://bücher.test/", "http://xn--bcher-kva.test/"),
    ],
)
def test_equivalent_urls_have_one_key(a, b):
    assert url_key(a) == url_key(b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("http://h/a%2Bb", "http://h/a+b"),
        ("http://h/a%2Fb", "http://h/a/b"),
        ("http://h/?a=1&a=2", "http://h/?a=2&a=1"),
        ("http://h/app#/red", "http://h/app#/blue"),
        ("http://h/app#!red", "http://h/app#!blue"),
        ("http://h/lot/42", "http://h/lot/42/"),
        ("http://h/Page", "http://h/page"),
        ("http://h/?ref=main", "http://h/"),
        ("http://h/", "https://h/"),
    ],
)
def test_other_urls_keep_their_own(a, b):
    assert url_key(a) != url_key(b)


@given(urls | st.text())
def test_a_key_is_its_own_key(url):
    assert url_key(url_key(url)) == url_key(url)


@given(st.lists(st.sampled_from(["/", "a", "B", ".", "-", "_", "1", "html"]), max_size=8))
def test_the_shortcut_for_plain_urls_agrees_with_the_parser(parts):
    path = "/" + "".join(parts)
    for reference in (path, f"http://shop.test:8080{path}"):
        try:
            expected = join_url("http://shop.test/x/y", reference)
        except ValueError:
            expected = None
        assert resolve("http://shop.test/x/y", reference) == expected


def test_a_query_is_encoded_as_its_page_is():
    assert resolve("http://h/", "/茶?q=茶", "gb18030") == "http://h/%E8%8C%B6?q=%B2%E8"


def test_a_site_is_a_host_give_or_take_www():
    assert site_of("https://www.shop.test/a") == site_of("http://shop.test/") == "shop.test"
    assert site_of("http://shop.test:8080/") != site_of("http://shop.test/")


def test_the_users_rules():
    ignored = Ignored(("ref", "utm_*", "jsessionid"), trailing_slash=True)
    assert ignored.normalise("http://h/a/;jsessionid=1?id=2&ref=x&utm_a=b") == "http://h/a?id=2"
    assert ignored.normalise("http://h/") == "http://h/"
