"""A spider for any one site. It requests nothing on another."""

from canonbot.spiders.site import SiteSpider

__all__ = ["SiteSpider"]
