"""Has this item changed since the last run? It is loaded only with ``CANONBOT_STATE``.

Take a table with a row for each *record*. Write each item that is delivered, and delete each
``gone``. A night on which the site could not be read then deletes and overwrites nothing. After two
good nights the table equals the site, or a warning says why not.

- ``delivering`` compares a record's items with the last ones that the user is known to have.
- ``addresses`` keeps a record under its URL while that serves it.
- ``notices`` holds back a page that has taken the place of several records.
- ``deleting`` settles the records that a finished run missed.
- ``book`` stores them. A change is marked unsure before it is sent, and counts after a clean close.
"""

from canonbot.extras.history.hook import HistoryMiddleware

__all__ = ["HistoryMiddleware"]
