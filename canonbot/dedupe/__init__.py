"""Has a copy delivered this item in this run?

- A drop needs two witnesses: the pages match, or the user's key does; and so do the items.
- Copies wait while the first is in the pipelines. If it does not arrive, the next one passes.
- Nothing here reads an earlier run. An item that ``History`` finds unchanged counts as delivered.

``sources`` has an item and its page. ``copies`` decides, by asking ``comparing``.
``notes`` and ``samples`` are for the result files.
"""
