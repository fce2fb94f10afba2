"""Learning what changes between fetches of one URL, and masking it.

A page's heading and its own prices are never masked. A new kind of noise inside a value, such as a
date format, goes in ``slots``. One that covers whole blocks is proposed in ``changes`` and applied
in ``rules``. What a crawl has learned is under ``noise`` in ``stats.json``.
"""
