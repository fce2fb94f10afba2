"""Not downloading what has not changed, with ``CANONBOT_REVALIDATE`` or ``CANONBOT_TRUST_LASTMOD``.

A stored response stands in only for a request like the one that it answered. Some pages are
downloaded all the same, to see whether their validators or their sitemap told the truth.

- ``hook`` sends conditional requests, and answers with the stored response.
- ``keeping`` checks a downloaded page against the stored one, and stores it.
- ``lastmod`` reads the dates in sitemaps.
- ``trust`` notes a lie, and asks again for what it has hidden.
"""

from canonbot.extras.revalidation.hook import RevalidationMiddleware

__all__ = ["RevalidationMiddleware"]
