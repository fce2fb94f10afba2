"""Joining records to a crawl: which record an item is, and what became of each request."""
