"""Scrapy keeps each header's name as it was written. Lists and digests need one spelling."""

from scrapy.http import Headers


def titled(headers: Headers) -> dict[bytes, list[bytes]]:
    """
    >>> titled(Headers({"x-country": "GB", "ETag": "1"}))
    {b'X-Country': [b'GB'], b'Etag': [b'1']}
    """
    return {name.title(): list(values) for name, values in headers.items()}
