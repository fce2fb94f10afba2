"""Values in, values out: nothing here imports Scrapy, does I/O, reads the clock or learns.

``pages`` reads a reply into a ``Page``, ``chains`` follows its declarations, ``strategies`` name
its group, and ``findings`` says what is wrong. Each subfolder holds one concept that these rest on.
"""
