"""Reading settings without a crawl."""

from scrapy.settings import Settings

from canonbot.config import Config


def config(**settings):
    return Config.from_settings(Settings(settings))
