"""URL rules. They are loaded with ``CANONBOT_SKIP_DOWNLOADS``, ``CANONBOT_RULES`` or a dry run.

- A rule spares a download only if a page that it equates was fetched for the same callback.
- A learned rule needs enough varied pairs, and no counter-example among recent pages.
- Every page that a rule covers is a test of it, and one counter-example revokes it.

``learning`` tests the ``rules`` in force, and gathers ``evidence`` for its ``proposals``. ``hook``
applies the rules to requests, which ``pacing`` holds back and ``skips`` stores. What a rule can say
is in ``core/urlrules.py``.
"""

from canonbot.extras.skipping.hook import SkipDownloadMiddleware

__all__ = ["SkipDownloadMiddleware"]
