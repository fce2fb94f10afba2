"""From a page to its group: its chain, its candidates, and the second fetches that measure noise.

- Pages join a group only after an exact comparison. Similarity only finds candidates.
- Only the chosen strategy and ``investigator`` cause fetches, and each site has a ``budget``.
- A live crawl and an archive run the same code, and differ only in the ``Fetcher`` they bring.
"""
