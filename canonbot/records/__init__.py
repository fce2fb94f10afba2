"""Records, and how they change from run to run.

A record is named by the user's key; without one, the items of one content stand for it.

- A run notes what it sees in a table of its own. That reaches the lasting table only once its feeds
  are written, so after a crash the same changes are found again.
- A key that was never delivered is delivered, whatever the verdict on its page.
- A record is gone only if the run has read the page where it, or the link to it, would be.
"""
