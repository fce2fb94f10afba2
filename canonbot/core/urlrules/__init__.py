"""Rules that say which URLs of a site have the same content.

A new kind of rule is an optional field of ``Rule`` in ``rules``, which each of its four methods
must take into account. ``rulesfile`` reads and writes it, and ``extras/skipping`` proposes it.
"""
