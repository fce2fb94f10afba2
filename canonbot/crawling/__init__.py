"""What joins the other folders to a running Scrapy crawl.

- canonbot's own requests stay on the site, obey the crawl's rules, and cannot deadlock it.
- An error in canonbot never drops an item. It marks the results as partial, and is logged.
- Nothing is patched. Only ``undocumented`` goes beyond the documented API.
"""
