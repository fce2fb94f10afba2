"""A spider for any one site."""

from canonbot.spiders.site import SiteSpider

__all__ = ["SiteSpider"]
