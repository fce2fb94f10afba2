"""Grouping and auditing the pages of WARC files. Nothing is fetched, and no archive is changed."""
