"""Has the user got this item? One question, for a copy, for last night's page and for a record.

    item + page -> subject -> versions that the user has -> decide() -> pipelines -> commit

- A subject is the user's key, or else the address that a content was delivered under.
- An item is dropped only against a version that agrees with it. ``decision.decide`` alone says so.
- If the user chooses, that version may be of another subject: see ``equals``.
- A version counts in a later run only if its worker stopped cleanly. Otherwise the user may have
  it or the one before, and whichever comes next is delivered.
- Whatever fails here keeps the item.
"""
