"""Each call makes a new site, with no memory of earlier requests."""

from collections.abc import Callable

from testsite.site import Site
from testsite.sites.audit import audit, clean
from testsite.sites.basic import basic
from testsite.sites.hard import hard
from testsite.sites.shops import blog, shop, turncoat
from testsite.sites.teashop import teashop

__all__ = ["SITES", "audit", "basic", "blog", "clean", "hard", "shop", "teashop", "turncoat"]

SITES: dict[str, Callable[[], Site]] = {
    "basic": basic,
    "hard": hard,
    "shop": shop,
    "turncoat": turncoat,
    "blog": blog,
    "audit": audit,
    "clean": clean,
    "teashop": teashop,
}
