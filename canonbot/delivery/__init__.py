"""From an item to keep or drop.

- An item is dropped only against a receipt: proof that the user has one that agrees with it.
- A receipt is written after the pipelines have taken the item, and counts in a later run only if
  the worker that wrote it stopped cleanly.
- Whatever fails here keeps the item.
"""
