"""How two items differ.

- Every field counts, at any depth. A value that cannot be compared equals nothing.
- An excuse holds only if it holds for both values. A field's name is never enough.
- What the comparison of two pages excused is excused only as a small part of a longer text.

``fields`` takes an item apart, and carried data too. ``reading`` marks each value that comes from
the item's own request, and takes the digests that are stored. ``differences`` compares an item
with such digests.
"""
