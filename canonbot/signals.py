"""Signals that canonbot sends."""

results_ready = object()
"""Sent when the spider has closed, with ``stats``: what ``stats.json`` holds."""

record_changed = object()
"""Sent with ``change``, a row of ``changes.jsonl``, while the pipelines are still open."""
