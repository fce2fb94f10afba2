"""How two items differ.

- Every field counts, at any depth. A value that cannot be compared equals nothing.
- Only digests of an item outlast its page.
- A difference is excused only if it comes from the address, the request, the page as a whole,
  what the comparison of the two pages excused, or the user's settings.

``fields`` takes an item apart, and ``differences`` compares it with the digests of another. A new
reason to excuse a whole value goes in ``origin``; one for a part of a value, in ``rewriting``.
"""
