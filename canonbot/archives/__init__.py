"""The same job offline, on WARC files."""
