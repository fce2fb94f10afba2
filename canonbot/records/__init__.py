"""Records, and how they change from run to run.

A record is named by the user's key; without one, the items of one content stand for it.

- A run notes what it sees in a table of its own. That reaches the lasting table only once its feeds
  are written, so after a crash the same changes are found again.
- A record is gone only if the run can rule out every other reason for not seeing it.
"""
