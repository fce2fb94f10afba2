"""Placeholders in paths, as in Scrapy's ``FEEDS``."""

import re
from datetime import datetime

_PLACEHOLDER = re.compile(r"%\(([^)]+)\)([-+ #0]*\d*(?:\.\d+)?[diouxXeEfFgGcrsa])")


def fill_placeholders(path: str, spider: object, now: datetime) -> str:
    """Put in the time and the spider's attributes. Any other ``%`` stays as it is.

    >>> fill_placeholders("100%/%(time)s", None, datetime(2026, 1, 2, 3, 4))
    '100%/2026-01-02T03-04-00'
    """
    time = now.isoformat(timespec="seconds").replace(":", "-")

    def fill(found: re.Match[str]) -> str:
        name, conversion = found.groups()
        try:
            return f"%{conversion}" % (time if name == "time" else getattr(spider, name),)
        except AttributeError:
            raise ValueError(f"{found[0]} needs the spider to have an attribute {name!r}") from None
        except TypeError as error:
            raise ValueError(f"cannot fill {found[0]}: {error}") from None

    return _PLACEHOLDER.sub(fill, path)
