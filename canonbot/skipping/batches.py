"""The first requests for each shape of URL go in batches, so that a rule can be learned between."""

from canonbot.core.urlrules.rules import ANY
from canonbot.core.urls import Address
from canonbot.core.words import has_digit
from canonbot.skipping.induction import scopes

BATCH = 10
BATCHED = 3 * BATCH
"""The requests for one shape that go in batches. Later ones do not wait."""


def shape_of(key: str) -> str:
    """What the addresses have in common that one rule could cover.

    >>> shape_of("http://h/product/kettle?ref=mail&reply=17")
    'http://h/product/*?ref=mail&reply=*'
    """
    address = Address.of(key)
    query = "&".join(
        f"{name}={ANY if has_digit(value) else value}" for name, value in address.params
    )
    return f"{address.origin}{scopes(address.path)[-1]}?{query}"
