"""The URL rules in force, and learning them from the pages of a run.

- A rule spares a download only if a page that it equates was fetched for the same callback.
- A learned rule needs enough varied pairs, and no counter-example among recent pages.
- Every page that a rule covers is a test of it, and one counter-example revokes it.

What a rule can say is in ``core/urlrules``. ``crawling/skipper.py`` applies the rules to requests.
"""
