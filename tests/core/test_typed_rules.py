"""Rules in rules.json, spelled as a person would spell them."""

import json

import pytest

from canonbot.core.urlrules import describe_rules, normal_form
from canonbot.core.urls import site_of, url_key
from canonbot.crawling.rulesfile import parse_rules

IDLE = {"site": "h", "path": "/**", "idle": {"a": "*"}}


@pytest.mark.parametrize(
    ("rule", "url", "same"),
    [
        ({"path": "/café/*"}, "http://h/café/1?a=1", "http://h/café/1"),
        ({"path": "/%c3%a9%7e/o'k [1]"}, "http://h/é~/o'k [1]?a=1", "http://h/é~/o'k [1]"),
        ({"idle": {"f[x]": "é'=&"}}, "http://h/?f[x]=é'=%26", "http://h/"),
        ({"idle": {";sé": "o'k"}}, "http://h/p;sé=o'k", "http://h/p"),
        ({"beside": {"f[y]": "*"}}, "http://h/?a=1&f[y]=2", "http://h/?f[y]=2"),
        ({"path": "/é/{x}.htm", "same_as": "/ü/{x}"}, "http://h/é/1.htm?a=1", "http://h/ü/1"),
        ({"site": "WWW.Bücher.test"}, "http://bücher.test/?a=1", "http://bücher.test/"),
        ({"site": "h:443"}, "https://h/?a=1", "https://h/"),
        ({"site": "h:80"}, "http://h/?a=1", "http://h/"),
        ({"site": "h:8443"}, "https://h:8443/?a=1", "https://h:8443/"),
    ],
)
def test_a_typed_rule_matches_and_is_written_back_unchanged(rule, url, same):
    [record] = parse_rules(json.dumps({"rules": [IDLE | rule]}).encode())
    assert record.rule.site == site_of(url_key(url))
    assert normal_form(url_key(url), (record.rule,))[0] == url_key(same)
    [again] = parse_rules(json.dumps({"rules": describe_rules([record])}).encode())
    assert again.rule == record.rule
