"""Noise inside a name or a token masks the part that changed, and nothing beside it."""

import json
import uuid
from base64 import b64encode, urlsafe_b64encode
from itertools import count
from random import Random
from urllib.parse import quote

import pytest
from msgspec import msgpack, structs

from canonbot.core.noise.changes import changes_between
from canonbot.core.noise.rules import NoiseRule
from tests.pages import contrast, outline
from testsite.site import prose
from testsite.sites.template import article, page


def base64url(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


class Server:
    def __init__(self, markup):
        self.markup, self.chance, self.clock = markup, Random(markup), count(1_800_000_000, 2)

    def fetch(self, name):
        chance, now = self.chance, next(self.clock)
        claims = base64url(json.dumps({"exp": now}).encode())
        filled = self.markup.format(
            name=name,
            now=now,
            number=chance.randrange(100, 20_000),
            hex=chance.randbytes(16).hex(),
            short=chance.randbytes(3).hex(),
            capitals="".join(chance.choices("ABCDEFGHJK", k=6)),
            escaped=quote(b64encode(chance.randbytes(20)).decode(), safe=""),
            safe=base64url(chance.randbytes(18)),
            uneven=base64url(Random(now).randbytes(30 + now % 7)),
            long=base64url(Random(now).randbytes(900)),
            brief=base64url(chance.randbytes(6)),
            uuid=uuid.UUID(int=now << 84 | chance.getrandbits(80), version=4),
            jwt=f"eyJhbGciOiJIUzI1NiJ9.{claims}.{base64url(chance.randbytes(32))}",
            views=f"{now - 1_799_998_010:,}",
        )
        return page(article("Scans", filled))

    def noise(self, fetches=6):
        """Every rule that is proposed, whether or not it would find its witnesses."""
        pairs = ([outline(self.fetch(name)) for _ in range(2)] for name in ["11", "12"] * fetches)
        return list({change.rule for pair in pairs for change in changes_between(*pair, [])})


@pytest.mark.parametrize(
    "markup",
    [
        '<img src="/b/{name}-{now}123.jpg">',
        '<img src="/b/scan{name}-{hex}/full.jpg">',
        '<img src="/b/leaf{name}.{hex}.jpg">',
        '<img src="/b/leaf{name}.{short}.jpg">',
        '<img src="/b/{hex}-{name}.jpg">',
        '<img src="/get?f=leaf-{name}.jpg:{hex}">',
        '<video src="/v?t=exp={now}~acl=/film{name}~hmac={hex}"></video>',
        '<video src="/v?t=exp={now}~acl=/film{name}~hmac={escaped}"></video>',
        '<a href="/get?token=report{name}.{hex}">Download</a>',
        '<a href="/get?token=report-{name}-{safe}">Download</a>',
        '<a href="/get?token={safe}.report{name}">Download</a>',
        '<a href="/get?token={name}_{uuid}">Download</a>',
        '<img src="/b/{name}.{number}.jpg">',
        "<p>Ref {name}-{number}</p>",
        "<p>Ref {name}-{capitals}</p>",
    ],
)
def test_the_steady_part_of_a_changing_word_tells_pages_apart(markup):
    server = Server(markup)
    noise = server.noise()
    for start in ("", "2-oak-"):
        for _ in range(4):
            this, copy, other = (server.fetch(start + name) for name in ("31", "31", "32"))
            assert start or contrast(this, copy, noise=noise).same
            assert not contrast(this, other, noise=noise).same


def test_a_rule_for_a_part_serves_names_of_any_length():
    server = Server('<a href="/get?token={name}.{safe}">Download</a>')
    assert contrast(server.fetch("big-oak-7"), server.fetch("big-oak-7"), noise=server.noise()).same


@pytest.mark.parametrize(
    "markup",
    [
        "<p>Request {uuid}</p>",
        "<p>Request req_{hex}</p>",
        "<p>Read {views} times</p>",
        "<p>Made in 0.{number} seconds</p>",
        '<img src="/b/leaf.jpg?t={jwt}">',
        '<img src="/b/leaf.jpg?t={escaped}">',
        '<img src="/b/leaf.jpg?t={now}-{safe}">',
        '<img src="/up/s--{brief}--/leaf.jpg">',
        '<img src="/b/leaf.jpg?t={long}">',
    ],
)
def test_tokens_and_counters_are_still_noise(markup):
    server = Server(markup)
    noise, first = server.noise(fetches=1), server.fetch("11")
    server.clock = count(1_800_900_000)
    assert all(contrast(first, server.fetch("11"), noise=noise).same for _ in range(15))


@pytest.mark.parametrize(
    ("markup", "names"),
    [
        ('<img src="/b/{name}.jpg?t={now}">', ("%B2%E8", "%BE%C6")),
        ('<img src="/b/leaf{name}.{uneven}.jpg">', ("31", "32")),
        ('<input type="hidden" name="s" value="{name}:{uneven}">', ("31", "32")),
    ],
)
def test_a_name_beside_noise_counts_whatever_its_encoding_and_the_length_of_the_noise(
    markup, names
):
    server = Server(markup)
    assert not contrast(*map(server.fetch, names), noise=server.noise()).same


def changes_of(*parts):
    return changes_between(*(outline(page(article("Tea", part))) for part in parts), [])


@pytest.mark.parametrize(
    "notices",
    [
        ("商品は在庫がございます", "商品は在庫がありません"),
        ("BACKORDERED", "UNAVAILABLE"),
        ("残り３個", "入荷待ち３日"),
    ],
)
def test_a_notice_is_no_token_and_no_number(notices):
    changes = changes_of(*map('<p class="stock">{}</p>'.format, notices))
    assert [change.variety for change in changes] == [5]


def test_a_list_of_long_rows_is_the_page_too():
    rows = ("".join(f'<p class="row">{prose((turn, n), 6)}</p>' for n in range(3)) for turn in "ab")
    assert changes_of(*rows) == []


def test_a_stored_rule_keeps_its_id():
    stored = {"kind": "text", "place": "p", "form": "number", "before": "Read ", "most": 1}
    rule = msgpack.decode(msgpack.encode(stored), type=NoiseRule)
    assert rule.id == "283ef3c1991316c2"
    [learned] = Server("<p>Ref {name}-{hex}</p>").noise()
    assert msgpack.decode(msgpack.encode(learned), type=NoiseRule) == learned
    assert learned.id != structs.replace(learned, length=0).id


@pytest.mark.parametrize("markup", ["<p>Id {hex}-{now}</p>", "<p>Id {now}_{hex}</p>"])
def test_a_token_beside_a_time_has_one_rule_whether_or_not_the_clock_ticks(markup):
    ticking, still = Server(markup), Server(markup)
    still.clock = count(1_800_000_000, 0)
    assert len(ticking.noise()) == 2
    assert set(still.noise()) < set(ticking.noise())
