"""Joining records to a crawl: an item's record and canonical URL, and each request's outcome."""
