"""What a site says of its URLs outside their own declarations: links, sitemaps and alternates.

Nothing here fetches or merges anything. A finding needs every page that it speaks of to have been
seen, so a page that was not crawled is never blamed.
"""
