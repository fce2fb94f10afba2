"""Making canonbot's own requests so that they have no effect that the spider can see.

- They read the spider's cookies and never write them, in Scrapy's jar or in a browser.
- They repeat none of the spider's actions. A page that needs one is not fetched.
- With the spider's requests, they stay within ``CONCURRENT_REQUESTS``.
"""
