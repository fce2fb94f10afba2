"""A copy of the spider's data as it is now, which the spider may go on to change."""

from copy import copy
from typing import Any

from itemadapter import is_item
from scrapy import Item

SCALARS = (str, bytes, int, float, type(None))


def copied(value: Any, copies: dict[int, Any]) -> Any:
    """Copy dicts and lists at any depth, and sets and items. Share other objects, like loaders."""
    if isinstance(value, SCALARS):
        return value
    if id(value) in copies:  # it may contain itself
        return copies[id(value)]
    if type(value) is dict:
        entries = copies[id(value)] = {}
        entries.update({key: copied(entry, copies) for key, entry in value.items()})
        return entries
    if type(value) is list:
        members = copies[id(value)] = []
        members.extend(copied(member, copies) for member in value)
        return members
    if isinstance(value, Item):
        return value.copy()
    return copy(value) if isinstance(value, set) or is_item(value) else value
