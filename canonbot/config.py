"""The ``CANONBOT_`` settings, read once into a typed object. A bad one raises SettingError."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cached_property
from os import PathLike
from sys import float_info
from typing import Annotated, Any

from msgspec import Meta, convert
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from canonbot.core.content.document import Selectors
from canonbot.core.data.paths import clean_path
from canonbot.core.declarations import SOURCES
from canonbot.core.digests import short_digest
from canonbot.core.placeholders import fill_placeholders
from canonbot.core.reader import Reader
from canonbot.core.selectors import is_selector
from canonbot.core.strategies import STRATEGIES, Strategy, claims_equal_content
from canonbot.core.urls import Ignored
from canonbot.errors import SettingError

PREFIX = "CANONBOT_"
ALL_FIELDS = "*"

_NEED_NO_FINGERPRINT = ("auto", "none", "url", "canonical", "bytes")
_FLAGS = {
    **dict.fromkeys(("true", "1", "yes", "on"), True),
    **dict.fromkeys(("false", "0", "no", "off"), False),
}
_LITERAL = re.compile(r"""\s*(?:\[|\(\s*["'].*,)""")
_SEVERAL_WORDS = re.compile(r"[^,\s]+(?:\s+[^,\s]+)+")
_PATHS = ("output", "state", "rules")


@contextmanager
def _expecting(expected: str, value: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError):
        raise ValueError(f"expected {expected}, not {value!r}") from None


@contextmanager
def _naming(setting: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SettingError(f"{setting}: {error}") from None


def _flag(value: object) -> bool:
    with _expecting("true or false", value):
        return _FLAGS[str(value).strip().lower()]


def _number(kind: type, expected: str, **bounds: Any) -> Callable[[object], Any]:
    bounded = Annotated[kind, Meta(**bounds)]  # type: ignore[valid-type]

    def parse(value: object) -> Any:
        with _expecting(expected, value):
            return convert(float(str(value)), bounded, strict=False)

    return parse


_whole = _number(int, "a whole number, 0 or more", ge=0)
_count = _number(int, "a whole number above 0, or all", gt=0)
_amount = _number(float, "a number, 0 or more", ge=0, le=float_info.max)
_seconds = _number(float, "a number above 0", gt=0, le=float_info.max)
_share = _number(float, "a share from 0 to 1, such as 0.2", ge=0, le=1)


def _count_or_all(value: object) -> int | None:
    return None if str(value).strip().lower() == "all" else _count(value)


def _text(value: object) -> str:
    if not isinstance(value, str | PathLike | int) or isinstance(value, bool):
        raise ValueError(f"expected a string, not {type(value).__name__}")
    return str(value).strip()


def _list(text: str) -> object:
    if not _LITERAL.match(text):
        return text.split(",")
    try:
        return json.loads(text)
    except ValueError as error:
        with suppress(ValueError, SyntaxError, TypeError):
            return ast.literal_eval(text.strip())
        raise ValueError(f"{text!r} is not a JSON list or a Python list ({error})") from None


def _names(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = _list(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    with _expecting("a list of strings, or 'a, b'", value):
        names = convert(value, list[str])
    return tuple(dict.fromkeys(name.strip() for name in names if name.strip()))


def _sources(value: object) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(map(str.lower, _names(value))))
    if unknown := set(names) - set(SOURCES):
        raise ValueError(
            f"unknown source {min(unknown)!r}; choose from {', '.join(SOURCES)}, "
            "and separate the names with commas"
        )
    return names


def _json_paths(value: object) -> tuple[str, ...]:
    return tuple(map(clean_path, _names(value)))


def _selector(value: object) -> str:
    is_list = not isinstance(value, str) or re.match(r"""\s*\[\s*["'\]]""", value)
    css = ", ".join(_names(value)) if is_list else _text(value)
    if css and not is_selector(css):
        raise ValueError(f"{css!r} is not a CSS selector for elements")
    return css


def _strategy(value: object) -> str:
    name = f"{value.__module__}.{value.__qualname__}" if isinstance(value, type) else _text(value)
    if name.lower() in STRATEGIES:
        return name.lower()
    load_strategy(name)
    return name


def load_strategy(name: str) -> Strategy:
    if name in STRATEGIES:
        return STRATEGIES[name]()
    try:
        found = load_object(name)
        strategy = found() if isinstance(found, type) else found
    except Exception as error:
        raise ValueError(
            f"unknown strategy {name!r}: cannot load it ({error}). "
            f"Choose from {', '.join(STRATEGIES)}, or give the import path of your own."
        ) from error
    if not isinstance(strategy, Strategy):
        raise ValueError(f"{name!r} is not a strategy: it has no judge(case) method")
    return strategy


def _refuse_if_meant_as_ours(name: str) -> None:
    """Under a misspelled prefix only an exact ending counts, so that others' settings pass."""
    upper = name.upper()
    if upper.startswith(PREFIX):
        close = get_close_matches(upper, _OPTIONS, n=1, cutoff=0.75)
        advice = f"Did you mean {close[0]}?" if close else f"See: {', '.join(_OPTIONS)}."
        raise SettingError(f"{name} is not a canonbot setting. {advice}")
    for setting in _OPTIONS:
        ending = setting.removeprefix(PREFIX)
        prefix = re.sub("[^A-Z]", "", upper.removesuffix(ending))
        if upper.endswith(ending) and get_close_matches(prefix, ["CANONBOT"], cutoff=0.85):
            raise SettingError(f"{name} is not a canonbot setting. Did you mean {setting}?")


def lists_split_by_spaces(settings: BaseSettings) -> Iterator[str]:
    """A warning for each. It is no error, since a field may be called "Seen at"."""
    for setting, option in _OPTIONS.items():
        value = settings[setting]
        is_a_list = option.metadata["parse"] in (_names, _json_paths)
        if is_a_list and isinstance(value, str) and not _LITERAL.match(value):
            for name in _SEVERAL_WORDS.findall(value):
                yield (
                    f"{setting}: {name!r} is read as one name. Separate names with commas; "
                    f"if it is one, write a list such as {[name]!r}."
                )


def _setting(default: Any, parse: Callable[[object], object]) -> Any:
    return field(default=default, metadata={"parse": parse})


@dataclass(frozen=True)
class Config:
    """One field for each setting; docs/settings.md describes them."""

    enabled: bool = _setting(True, _flag)
    strategy: str = _setting("auto", _strategy)
    sources: tuple[str, ...] = _setting(SOURCES, _sources)
    max_hops: int = _setting(5, _whole)
    ignore_params: tuple[str, ...] = _setting((), _names)
    ignore_trailing_slash: bool = _setting(False, _flag)
    content_selector: str = _setting("", _selector)
    ignore_selector: str = _setting("", _selector)
    ignore_json: tuple[str, ...] = _setting((), _json_paths)
    compare_fields: tuple[str, ...] = _setting((), _names)
    ignore_fields: tuple[str, ...] = _setting((), _names)
    ignore_meta: tuple[str, ...] = _setting((), _names)
    cross_site: bool = _setting(False, _flag)
    drop: bool = _setting(True, _flag)
    drop_equal_items: bool = _setting(False, _flag)
    item_field: str = _setting("", _text)
    url_field: str = _setting("", _text)
    item_key: tuple[str, ...] = _setting((), _names)
    output: str | None = _setting(None, _text)
    dropped_runs: int | None = _setting(None, _count_or_all)
    noise_budget: int = _setting(10, _whole)
    noise_share: float = _setting(0.05, _amount)
    fetch_timeout: float = _setting(30.0, _seconds)
    skip_downloads: bool = _setting(False, _flag)
    rules: str = _setting("", _text)
    state: str = _setting("", _text)
    spool_mb: int | None = _setting(None, _whole)
    run: str = _setting("", _text)
    only_new: bool = _setting(False, _flag)
    gone_after: int = _setting(2, _whole)
    gone_limit: float = _setting(0.2, _share)
    revalidate: bool = _setting(False, _flag)
    trust_lastmod: bool = _setting(False, _flag)

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> "Config":
        for name in map(str, settings.keys() - _OPTIONS.keys()):
            if name.upper().startswith(PREFIX[0]):
                _refuse_if_meant_as_ours(name)
        values = {}
        for setting, option in _OPTIONS.items():
            if settings[setting] is not None:
                with _naming(setting):
                    values[option.name] = option.metadata["parse"](settings[setting])
        config = cls(**values)
        if config.drop_equal_items and not config.compares_whole_items:
            raise SettingError(
                f"{PREFIX}DROP_EQUAL_ITEMS needs whole items to be compared. "
                f"Add {ALL_FIELDS!r} to {PREFIX}COMPARE_FIELDS."
            )
        return config

    def for_spider(self, spider: object) -> "Config":
        """With the placeholders in its paths filled. A URL may hold a password, and is left."""
        now = datetime.now(UTC)
        paths: dict[str, Any] = {}
        for name in _PATHS:
            path = getattr(self, name)
            if path and "://" not in path:
                with _naming(PREFIX + name.upper()):
                    paths[name] = fill_placeholders(path, spider, now)
        return replace(self, **paths)

    @property
    def learns_url_rules(self) -> bool:
        return self.skip_downloads or not self.drop

    @property
    def has_url_rules(self) -> bool:
        return self.learns_url_rules or bool(self.rules)

    @property
    def stores_replies(self) -> bool:
        return self.revalidate or self.trust_lastmod

    @property
    def ignored(self) -> Ignored:
        return Ignored(self.ignore_params, self.ignore_trailing_slash)

    @property
    def reader(self) -> Reader:
        selectors = Selectors(self.content_selector, self.ignore_selector, self.ignore_json)
        return Reader(selectors, self.sources)

    @property
    def reading_signature(self) -> str:
        """Noise and rules hold only for the selectors that they were learned under."""
        return short_digest(self.content_selector, self.ignore_selector)

    @cached_property
    def signature(self) -> str:
        """Groups and deliveries hold only for the settings that they were decided under.

        It is stored, so its spelling is fixed: a new setting may add to it only where it is set.
        """
        urls = f"params={self.ignore_params!r}, trailing_slash={self.ignore_trailing_slash}"
        grouping = f"{self.strategy!r}, {self.sources!r}, Ignored({urls}), {self.cross_site}"
        decided_by = f"(({grouping}), {self.compare_fields!r})"
        return short_digest(self.reading_signature, decided_by, *self.ignore_json)

    @property
    def may_defer_reading(self) -> bool:
        """Other workers or a strategy may need every fingerprint; a selector may hide a heading.

        Under only-new, an equal item is held back while its twin's page keeps its fingerprint.
        """
        needs_content = self.strategy not in _NEED_NO_FINGERPRINT
        holds_back = self.drop_equal_items and self.only_new
        return not (self.run or self.reader.selectors or needs_content or holds_back)

    @cached_property
    def compares_items(self) -> bool:
        """False if the strategy's group alone decides on an item that has no key."""
        return bool(self.compare_fields) or self.compares_whole_items

    @cached_property
    def compares_whole_items(self) -> bool:
        if self.compare_fields:
            return ALL_FIELDS in self.compare_fields
        return claims_equal_content(load_strategy(self.strategy))


_OPTIONS = {PREFIX + option.name.upper(): option for option in fields(Config)}
