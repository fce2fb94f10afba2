"""What must hold for any text at all. The fuzzer and ``test_invariants`` both run these."""

from msgspec import msgpack

from canonbot.core import limits
from canonbot.core.compare.ties import Tie
from canonbot.core.content.parse_guard import check_markup
from canonbot.core.data.reading import values_in_json, values_in_scripts
from canonbot.core.declarations import parse_links
from canonbot.core.limits import PastLimit
from canonbot.core.noise.changes import changes_between
from canonbot.core.noise.refetch_policy import plan_refetch
from canonbot.core.urlrules import normal_form
from canonbot.core.urls import Ignored, is_web, url_key
from canonbot.crawling.rulesfile import check_rule
from canonbot.extras.skipping.proposals import proposals
from canonbot.tools.archives.stable import stable_spots
from tests.pages import contrast, read


def link_header(text):
    assert all(link.target in text for link in parse_links(text))
    msgpack.encode(read("<p>x", links=[text]))


def url(text):
    for key in (url_key(text), url_key(f"http://h/{text}"), url_key(f"http://{text}")):
        assert url_key(key) == key
        Ignored(("a",), trailing_slash=True).normalise(key)


def rules(text):
    a, b = (url_key(f"http://h/{part}") for part in text.partition(" ")[::2])
    for proposal in proposals(a, b) if is_web(a) and is_web(b) else ():
        check_rule(proposal.rule)
        normal_form(a, (proposal.rule,))


def pages(text):
    a, _, b = text.partition("|")
    if read(a).encoding and read(b).encoding:
        assert contrast(a, a, ("/a", "/a")).same
        found = contrast(a, b, tie=Tie.DECLARES)
        changes = changes_between(found.this.block_list, found.other.block_list, [])
        msgpack.encode((read(a), found.evidence("url"), changes))
        stable_spots(found.this.block_list)
        plan_refetch(found)
        contrast(a, b, noise=[change.rule for change in changes]).evidence("url")


def parse_guard(text):
    """Short markup is not checked, so the text is repeated until it would be."""
    markup = text.encode("utf-8", "replace")
    markup *= 100_000 // (len(markup) + 1) + 1
    tags = markup.count(b"<")
    could_exceed = {
        limits.TOO_MANY: tags > limits.MAX_TAGS,
        limits.TOO_DEEP: tags > limits.MAX_DEPTH,
        limits.TOO_OPEN: tags * tags > limits.MAX_REOPENED,
        limits.TOO_WIDE: tags > 0,
    }
    refusal = _refusal(markup)
    assert refusal is None or could_exceed[refusal]
    # Nothing that comes before a tag with too many attributes hides it, once scripts are closed.
    wide_tag = b"<p" + b" attribute" * (limits.MAX_ATTRIBUTES + 1) + b">"
    assert _refusal(markup + b"</script>" + wide_tag) == limits.TOO_WIDE


def _refusal(markup):
    try:
        check_markup(markup)
    except PastLimit as limit:
        return str(limit)
    return None


def script_data(text):
    """Any text can be read and stored, and a comparison does not depend on which page is first."""
    for data in (values_in_scripts(text.split("|")), values_in_json(text)):
        msgpack.encode([(datum.keys, datum.text) for datum in data])
        assert len(data) <= len(text) + 1
    a, _, b = (f"<h1>Tea</h1><script>{part}</script>" for part in text.partition("|"))
    if read(a).encoding and read(b).encoding:
        assert contrast(a, a, ("/a", "/a")).same
        there, back = (contrast(*pair, ("/a", "/a"), tie=Tie.SIBLINGS) for pair in ((a, b), (b, a)))
        assert there.same == back.same


CHECKS = (link_header, url, rules, pages, parse_guard, script_data)
