"""What joins the other folders to a running Scrapy crawl.

- canonbot's own requests stay on the site, obey the crawl's rules, and cannot deadlock it.
- An error in canonbot is logged and counted, and never stops the crawl or drops an item.
- Only ``compat`` touches Scrapy's private API.
"""
