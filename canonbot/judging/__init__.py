"""From replies to verdicts: the core, a store and a fetcher put together.

A live crawl and an archive go through the same code, and differ only in the fetcher.
"""
