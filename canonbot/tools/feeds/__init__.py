"""Rewriting a feed by the final groups of its crawl.

- No input is changed, and the new feed appears only once it is complete.
- A row is removed only if another page of its group gave a row that agrees with it, and
  the crawl did not keep it for a reason of its own.
- Memory does not grow with a JSON Lines or CSV feed, nor with the number of groups.
"""
