"""Values in, values out: nothing here imports Scrapy or does I/O."""
