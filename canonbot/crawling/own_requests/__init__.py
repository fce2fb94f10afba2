"""canonbot's own requests: for a declared target, or for a page a second time.

- A second fetch repeats the request that the page came by. If that cannot be done, none is made.
- Nothing that acts, such as a POST or a click, is repeated.
- Another origin gets only the headers and meta keys that an allow-list names.
- They change neither the spider's meta nor its cookies, in Scrapy's jar or in a browser.
- With the spider's requests, they stay within ``CONCURRENT_REQUESTS``.
"""
