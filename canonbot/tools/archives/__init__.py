"""Grouping and auditing archived pages. Nothing is fetched, and no archive is changed."""
