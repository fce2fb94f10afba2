"""Rules that say which URLs of a site have the same content.

A learned rule needs enough varied pairs and no counter-example among recent pages. A new kind of
rule is an optional field of ``Rule`` in ``rules``, which each of its four methods must take into
account. ``induction.proposals`` proposes it, and ``rulesfile`` reads and writes it.
"""
