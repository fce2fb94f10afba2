"""What the ``canonbot`` command runs. A crawl in a user's project imports none of it."""
