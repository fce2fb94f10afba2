"""Reading and comparing pages without a crawl."""

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import Tie
from canonbot.core.declarations import read_link_headers
from canonbot.core.pages import Reply
from canonbot.core.reader import Reader

ORIGIN = "http://shop.test"


def read(body, path="/page", links=(), encoding="utf-8", reader=None, **reply):
    body = body.encode(encoding) if isinstance(body, str) else body
    headers = read_link_headers(ORIGIN + path, [link.encode() for link in links])
    return (reader or Reader()).read(Reply(ORIGIN + path, 200, body, encoding, headers, **reply))


def outline(body, path="/page"):
    return Reader().block_list(read(body, path), body.encode())


def contrast(a, b, paths=("/a", "/b"), noise=(), tie=Tie.NONE):
    return PageDiff(outline(a, paths[0]), outline(b, paths[1]), noise, tie, tie is not Tie.NONE)
