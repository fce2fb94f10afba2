"""The base of canonbot's Scrapy components."""

from typing import TypeVar

from scrapy.crawler import Crawler

from canonbot.wiring import Runtime

C = TypeVar("C", bound="Component")


class Component:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @classmethod
    def from_crawler(cls: type[C], crawler: Crawler) -> C:
        return cls(Runtime.of(crawler))
